defaults:
  - _self_
  - dataset: demo # The test images, which a search must keep apart from.
  - task: motion_blur
  - sampler: subdaps_pp
  - optional space: ${sampler}
  - prior: ${usual:prior,${sampler},${dataset}}
  - metrics: basic # Only its own metrics matter here.
  - engine: auto
  - search: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

tuning:
  name: tuned # The preset is preset/<name>.yaml, in --config-dir or else in the current folder.
  root: null # A folder of images, or a list of folders. null is the data set's training images.
  images: 8
  crop: null # The side of a square to cut from each, which makes trials cheaper.
  trials: 20 # For each sampler and task.
  metric: psnr

seed: 0
samples: 1
output_dir: outputs/searches

hydra:
  job:
    name: tune
  run:
    dir: .
  sweep:
    dir: ${output_dir}
    subdir: .
  output_subdir: null
  callbacks:
    remember:
      _target_: restore.config.sweeps.RememberOverrides
      overrides: ${sweep_overrides:${hydra.overrides.task}}
  help:
    header: |
      Searches for samplers' best settings, and writes a preset for `python -m eval preset=NAME`.

        python -m eval.tune -m sampler=dpir,diffpir task=inpainting,hdr tuning.root=other_photos
