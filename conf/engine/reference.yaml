# The plain baseline: float32, eager, one image at a time.
defaults:
  - auto
  - _self_

name: reference
precision: float32
batch_size: 1
channels_last: false
compile: false
cuda_graphs: false
winograd: false
