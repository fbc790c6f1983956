name: adaps
_target_: restore.samplers.AdaPS
steps: 100
eta: 1.0
kappa:
  default: 2.0
  compact: {default: 2.0, inpainting: 3.1, super_resolution: 1.2, gaussian_blur: 1.4, motion_blur: 1.4}
variance: pigdm # pigdm, or japs with kappa=1
iterations: 20 # The most for a solve that has no closed form.
