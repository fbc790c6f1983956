name: dps
_target_: restore.samplers.DPS
steps: 1000
scales: [1]
zeta:
  default: 0.3
  inpainting: 0.5
  box_inpainting: 0.5
  hdr: 0.14
  compact: {default: 2.0, inpainting: 3.0, box_inpainting: 3.0, motion_blur: 0.61, gamma_blur: 1.5, hdr: 1.0}
normalize: # residual, or gradient as on the poster
  default: residual
  motion_blur: {default: residual, compact: gradient}
