name: reddiff
_target_: restore.samplers.REDDiff
steps: 100
prior_weight: # The paper's lambda.
  default: 0.25
  compact: {default: 0.1, inpainting: 0.03, super_resolution: 1.0, gaussian_blur: 0.03, hdr: 1.0}
rate: {default: 0.5, compact: {default: 0.1, super_resolution: 0.036, hdr: 0.7}}
