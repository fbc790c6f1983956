# @package _global_
# Quality against cost. The report's figures/gaussian_blur-ffhq.cost.png is the picture.
defaults:
  - override /metrics: perceptual

dataset:
  limit: 4

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: ffhq
      task: gaussian_blur
      sampler: sdedit,score_ald,dpir,ddrm,ddnm,dps,pigdm,diffpir,reddiff,mgps,daps,adaps,resample,latent_daps,p2l,flowdps,subdps,subdaps,subdaps_f_pp,subdaps_pp,subdaps_fast,subdaps_turbo
