# python -m train --config-name silo: trains the operator that sampler=silo needs for one task.
defaults:
  - common/hydra
  - common/trainer
  - dataset: demo
  - task: gaussian_blur
  - prior: ${usual:prior,silo,${dataset}}
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output_dir: null # Where sampler=silo looks by default.
form: {default: cnn, compact: linear}
max_noise: 0.1
batch_size: {default: 16, compact: 4}
crop: {default: null, compact: 64}
min_crop: 1
optimizer:
  name: adamw
  lr: {default: 1.0e-4, compact: 1.0e-4}
  decay: {default: 0.0, compact: 0.8}
trainer:
  max_steps: {default: 100000, compact: 600}
