name: diffpir
_target_: restore.samplers.DiffPIR
steps: 100
prior_weight: # The paper's lambda.
  default: 7.0
  super_resolution: {default: 8.0, imagenet: 9.0}
  gaussian_blur: {default: 7.0, imagenet: 8.0}
  motion_blur: {default: 7.0, imagenet: 8.0}
  compact: {default: 5.0, inpainting: 3.0, super_resolution: 2.0, gaussian_blur: 2.0, motion_blur: 2.9}
zeta:
  default: 1.0
  compact: 1.0
  super_resolution: {default: 0.2, imagenet: 0.5}
  gaussian_blur: 0.3
  motion_blur: {default: 0.4, imagenet: 0.7}
iterations: 20 # The most for a solve that has no closed form.
