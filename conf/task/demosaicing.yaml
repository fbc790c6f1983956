# @package _global_
defaults:
  - /operator: demosaicing
  - /noise: gaussian

task:
  name: demosaicing
