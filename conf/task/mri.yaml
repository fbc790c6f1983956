# @package _global_
defaults:
  - /operator: mri
  - /noise: gaussian

task:
  name: mri
