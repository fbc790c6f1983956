defaults:
  - common/hydra
  - _self_
  - dataset: demo
  - task: motion_blur
  - sampler: subdaps_pp
  - prior: ${usual:prior,${sampler},${dataset},${oc.select:experiment,none}}
  - metrics: ${usual:metrics,${dataset}}
  - engine: auto
  - experiment: null
  - preset: null # What python -m eval.tune wrote.
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
samples: 1 # More than one saves their mean and a picture of their spread.
trajectory: false # Save a filmstrip of each restoration.
output_dir: null # outputs/<sampler>-<task>-<data set>-<prior>-<digest>

hydra:
  job:
    name: eval
  sweep:
    dir: ${sweep_folder:${output_dir},${hydra.overrides.task}}
    subdir: .
  callbacks:
    report:
      _target_: eval.sweep.ReportSweep
  help:
    header: |
      Degrades test images, restores them and scores the results.

        python -m eval sampler=subdaps_pp task=motion_blur dataset=folder dataset.root=photos
        python -m eval -m task=gaussian_blur,motion_blur sampler=daps,subdaps
