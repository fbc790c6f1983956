# @package _global_
# Trains only the texture of a turbo.safetensors, which is passed as prior.weights=PATH.
defaults:
  - turbo
  - _self_
  - override /prior: turbo

seed: 2
turbo: {textured: 1.0, texture_only: true}
crop: 80
batch_size: 2
ema: 0.99
optimizer: {lr: 1.5e-3, warmup: 10}
trainer:
  max_steps: 1000
