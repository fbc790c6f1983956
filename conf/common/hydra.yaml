# @package _global_
# The commands make their own output folders, so Hydra writes none for a single run.
hydra:
  run:
    dir: .
  output_subdir: null
  callbacks:
    remember:
      _target_: restore.config.sweeps.RememberOverrides
      overrides: ${sweep_overrides:${hydra.overrides.task}}

wandb:
  mode: offline # offline, online or disabled
  project: subspace-restore
  entity: null
  group: null
