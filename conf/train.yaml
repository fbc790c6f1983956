# A setting with a `default` is a table; see docs/extending.md. The ffhq and imagenet entries are
# the paper's Table 4.
defaults:
  - common/hydra
  - common/trainer
  - dataset: demo
  - prior: ${usual:prior_to_train,${dataset}}
  - _self_
  - recipe: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output_dir: null # outputs/train-<prior>-<data set>-<digest>

prior:
  scales: [1, 2, 4] # The scales to train at, which the result then declares.
loss: {default: adm, compact: psnr} # adm, printed, balanced or psnr
batch_size: {default: 4, imagenet: 16, compact: 8} # Images a step, over all devices.
crop: {default: null, compact: 80, diffusers: 64} # Side of a random crop at full size.
min_crop: {default: 1, compact: 24, diffusers: 32} # The least side of a crop at any scale.
ema: {default: 0.9999, compact: 0.999}
optimizer:
  name: {default: adamw, compact: muon}
  lr: {default: 1.0e-4, imagenet: 1.0e-5, compact: 2.0e-4}
  weight_decay: 0.0
  warmup: {default: 0, compact: 50} # Steps.
  decay: {default: 0.0, compact: 0.7} # The share of the run over which the rate falls to zero.

checkpoint_activations: false # Saves memory by computing each block twice.
compile: false
previews: true # Log samples and restorations at each validation.

trainer:
  max_steps: {default: 10000, ffhq: 1000000, imagenet: 200000, compact: 1000}
  gradient_clip_val: {default: null, compact: 1.0}
