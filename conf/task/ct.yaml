# @package _global_
defaults:
  - /operator: ct
  - /noise: faint

task:
  name: ct
