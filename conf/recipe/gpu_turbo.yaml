# @package _global_
# Fifteen minutes of one GPU. Pass gpu_compact's result as prior.weights=PATH.
defaults:
  - turbo
  - _self_

minutes: 15
turbo: {group: 8, textured: 0.25}
crop: 128
batch_size: 64
optimizer: {lr: 1.0e-3, warmup: 50}
trainer:
  max_steps: 1000000
  devices: 1
