# @package _global_
# Ten minutes of one GPU, to make the packaged prior stronger. gpu_turbo follows; see docs/turbo.md.
defaults:
  - override /prior: compact

minutes: 10
dataset:
  size: null
loss: psnr
crop: 128
min_crop: 32
batch_size: 64
optimizer: {lr: 1.5e-3, weight_decay: 0.02, warmup: 100, decay: 0.8}
ema: 0.999
previews: false
trainer:
  max_steps: 1000000
  devices: 1
