# @package _global_
# Trains any pixel prior through subdaps_turbo's steps; see docs/turbo.md.
dataset:
  size: null
turbo:
  architecture: {calls: [4, 2, 2, 1, 1, 1], finish_width: 48, texture_width: 64}
  group: 1 # How many images share one damage. More is faster on a GPU.
  textured: 0.35 # The share of a batch that also trains the texture. Above 0 needs LPIPS-VGG.
  fidelity: 0.05 # The texture's penalty for raising the squared error.
  texture_only: false # Leaves the rest as it is.
crop: {default: 96, adm: 128}
batch_size: 3
ema: 0.995
optimizer:
  name: muon
  lr: {default: 1.0e-4, compact: 5.0e-4, turbo: 5.0e-4}
  warmup: 30
  decay: 0.75
previews: false
export_dtype: float16
trainer:
  max_steps: 4000
  gradient_clip_val: 1.0
