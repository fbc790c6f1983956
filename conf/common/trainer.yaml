# @package _global_
seed: 0
workers: null # Loader processes for each device: up to 8 on a GPU, none on a CPU.
save_every: 1000 # Steps.
minutes: null # Shortens the run, and the fall of its rate, to fit this time.
export_dtype: float32

# Passed to lightning.Trainer. Add any other argument as +trainer.NAME=VALUE.
trainer:
  max_time: null
  accelerator: auto
  devices: auto
  num_nodes: 1
  strategy: auto
  precision: null # bf16-mixed where the device has bfloat16, else 32-true.
  accumulate_grad_batches: 1
  gradient_clip_val: null
  val_check_interval: 5000
  limit_val_batches: null
  log_every_n_steps: 50
  enable_progress_bar: true

hydra:
  job:
    name: train
  sweep:
    dir: outputs
    subdir: .
  help:
    header: |
      Trains or fine-tunes a prior at several resolutions, and writes prior.safetensors.

        python -m train dataset=folder dataset.root=photos
