name: resample
_target_: restore.samplers.latent.ReSample
steps: 100 # The official code takes 500.
guidance:
  default: 0.5
  compact:
    default: 0.5
    inpainting: 28.0
    super_resolution: 20.0
    gaussian_blur: 42.0
    motion_blur: 34.0
    gamma_blur: 35.0
    hdr: 30.0
gamma:
  default: 40.0
  compact:
    default: 40.0
    inpainting: 2.0
    super_resolution: 7.9
    gaussian_blur: 2.0
    motion_blur: 26.0
    gamma_blur: 14.0
    hdr: 14.0
pixel_iterations: 2000
latent_iterations: 500
tweedie: {default: false, compact: true}
stop_at_noise: {default: false, compact: true}
