name: resample
_target_: restore.samplers.latent.ReSample
steps: 100 # The official code takes 500.
guidance:
  default: 0.5
  compact:
    default: 0.5
    inpainting: 20.0
    super_resolution: 20.0
    gaussian_blur: 20.0
    motion_blur: 20.0
    gamma_blur: 20.0
    hdr: 11.0
gamma:
  default: 40.0
  compact:
    default: 40.0
    inpainting: 6.3
    super_resolution: 7.9
    gaussian_blur: 9.8
    motion_blur: 59.0
    gamma_blur: 130.0
    hdr: 89.0
pixel_iterations: 2000
latent_iterations: 500
tweedie: {default: false, compact: true}
stop_at_noise: {default: false, compact: true}
