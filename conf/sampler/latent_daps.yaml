# The official settings: `ldm` for the LDM, and the others for Stable Diffusion. Tasks that DAPS does
# not cover take those of HDR.
name: latent_daps
_target_: restore.samplers.latent.LatentDAPS
steps: 50 # Noise levels; each takes two network calls.
inner_steps:
  compact: 20
  default: 45
  nonlinear_blur: 60
  motion_blur: 30
  gaussian_blur: 40
  inpainting: 15
  super_resolution: 30
  ldm:
    default: 38
    nonlinear_blur: 80
    motion_blur: 49
    gaussian_blur: 35
    inpainting: 38
    super_resolution: 24
rate:
  compact: {default: 2.7e-06, inpainting: 2.8e-06, hdr: 2.0e-05}
  default: 1.00e-05
  nonlinear_blur: 1.00e-05
  motion_blur: 2.00e-05
  gaussian_blur: 1.00e-05
  inpainting: 3.00e-05
  super_resolution: 1.00e-04
  ldm:
    default: 4.52e-06
    nonlinear_blur: 3.71e-06
    motion_blur: 2.40e-05
    gaussian_blur: 2.70e-06
    inpainting: 8.40e-06
    super_resolution: 1.35e-04
final_share:
  default: 1.0
  ldm:
    default: 0.015
    nonlinear_blur: 0.024
    motion_blur: 0.041
    gaussian_blur: 0.95
    inpainting: 0.013
    super_resolution: 0.023
momentum:
  compact: {default: 0.9, inpainting: 0.4, hdr: 0.22}
  default: 0.7
  nonlinear_blur: 0.8
  motion_blur: 0.85
  gaussian_blur: 0.9
  inpainting: 0.6
  super_resolution: 0.45
  ldm:
    default: 0.58
    nonlinear_blur: 0.91
    motion_blur: 0.45
    gaussian_blur: 0.95
    inpainting: 0.92
    super_resolution: 0.86
tau: 0.01
pixel_times: {default: false, ldm: true}
