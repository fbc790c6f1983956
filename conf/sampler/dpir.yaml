name: dpir
_target_: restore.samplers.DPIR
steps: {default: 8, super_resolution: 24, inpainting: 40, box_inpainting: 40}
start: # The default is 49 of 255 levels; more fills holes.
  default: 0.3843
  inpainting: {default: 3.0, compact: 1.2}
  box_inpainting: 3.0
  motion_blur: {default: 0.3843, compact: 10.0}
  hdr: {default: 0.3843, compact: 0.96}
least_end: 0.0 # The last level is the noise's, or this if it is higher.
prior_weight: # The paper's lambda.
  default: 0.23
  compact: {default: 0.23, inpainting: 0.086, motion_blur: 0.13, hdr: 0.05}
iterations: 20 # The most for a solve that has no closed form.
