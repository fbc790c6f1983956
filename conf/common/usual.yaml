# The defaults that follow from another choice. Each is a table; see docs/extending.md.
prior:
  default: compact
  ffhq: {default: ffhq_multires, cost: compact}
  imagenet: imagenet_multires
  div2k: {default: compact, high_resolution: imagenet_multires}
  subdaps_turbo: turbo
  resample: &ldm {default: compact_latent, ffhq: {default: ldm_ffhq, cost: compact_latent}, imagenet: sd15}
  latent_daps: *ldm
  silo: &stable {default: compact_latent, ffhq: {default: sd15, cost: compact_latent}, imagenet: sd15, div2k: sd15}
  p2l: *stable
  flowdps: {default: compact_latent, ffhq: {default: sd3, cost: compact_latent}, imagenet: sd3, div2k: sd3}
prior_to_train: {default: compact, ffhq: ffhq, imagenet: imagenet}
metrics: {default: basic, ffhq: paper, imagenet: paper}
