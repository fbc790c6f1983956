# @package _global_
defaults:
  - /operator: colorization
  - /noise: gaussian

task:
  name: colorization
