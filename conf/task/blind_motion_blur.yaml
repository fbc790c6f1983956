# @package _global_
# Motion blur whose kernel is estimated from the measurement. Samplers take motion_blur's settings.
defaults:
  - /task/motion_blur@_global_
  - _self_

task:
  blind: true

operator:
  boundary: reflect # A dark border would give the kernel away.
  cutoff: 0
