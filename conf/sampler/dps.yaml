name: dps
_target_: restore.samplers.DPS
steps: 1000
scales: [1]
zeta:
  default: 0.3
  inpainting: 0.5
  box_inpainting: 0.5
  hdr: 0.14
  compact:
    default: 2.0
    inpainting: 3.0
    box_inpainting: 3.0
    gaussian_blur: 0.68
    motion_blur: 0.61
    gamma_blur: 0.54
    hdr: 7.6
normalize: # residual, or gradient as on the poster
  default: residual
  compact:
    default: residual
    gaussian_blur: gradient
    motion_blur: gradient
    gamma_blur: gradient
    hdr: gradient
