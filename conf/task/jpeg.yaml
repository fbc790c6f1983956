# @package _global_
defaults:
  - /operator: jpeg
  - /noise: gaussian
  - _self_

task:
  name: jpeg

noise:
  sigma: 0.0
