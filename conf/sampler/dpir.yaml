name: dpir
_target_: restore.samplers.DPIR
steps: {default: 8, super_resolution: 24, inpainting: 40, box_inpainting: 40}
start: {default: 0.3843, inpainting: 3.0, box_inpainting: 3.0} # 49 of 255 levels; more fills holes.
least_end: 0.0 # The last level is the noise's, or this if it is higher.
prior_weight: 0.23 # The paper's lambda.
iterations: 20 # The most for a solve that has no closed form.
