name: pigdm
_target_: restore.samplers.PiGDM
steps: 100
eta: 1.0
weight: published # published or score
strength:
  default: 1.0
  compact: {default: 1.0, inpainting: 1.8, super_resolution: 0.32, gaussian_blur: 0.3, motion_blur: 0.3}
iterations: 20 # The most for a solve that has no closed form.
