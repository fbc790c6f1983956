# @package _global_
# The searches behind the baselines' `compact` settings; see docs/tuning.md. They were run with
# tuning.root=[FACES,PHOTOS], folders of FFHQ and ImageNet images that no result uses.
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
