# The defaults that follow from another choice. Each is a table; see docs/extending.md.
prior:
  default: compact
  ffhq: ffhq_multires
  imagenet: imagenet_multires
  div2k: {default: compact, high_resolution: imagenet_multires}
  subdaps_turbo: turbo
  resample: &ldm {default: compact_latent, ffhq: ldm_ffhq, imagenet: sd15}
  latent_daps: *ldm
  silo: &stable {default: compact_latent, ffhq: sd15, imagenet: sd15, div2k: sd15}
  p2l: *stable
  flowdps: {default: compact_latent, ffhq: sd3, imagenet: sd3, div2k: sd3}
prior_to_train: {default: compact, ffhq: ffhq, imagenet: imagenet}
metrics: {default: basic, ffhq: paper, imagenet: paper}
