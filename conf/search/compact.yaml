# @package _global_
# The searches for the baselines' `compact` settings; see docs/tuning.md. They ran with
# tuning.root=[FACES,PHOTOS]: one FFHQ face and ILSVRC2012_val_00000258, which no result uses.
tuning:
  name: compact
  images: 2
  crop: 64
  trials: 8

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      sampler: dpir,ddrm,ddnm,diffpir,reddiff,daps,pigdm,adaps,latent_daps,resample,mgps,dps
      task: inpainting,super_resolution,gaussian_blur,motion_blur,gamma_blur,hdr
