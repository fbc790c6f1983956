name: daps
_target_: restore.samplers.DAPS
steps: 50 # Noise levels; each takes ode_steps network calls.
scales: [1]
ode_steps: 2
langevin_steps: {default: 100, nonlinear_blur: 200}
rate:
  default: 1.0e-4
  inpainting: {default: 1.0e-4, compact: 1.3e-5}
  super_resolution: {default: 1.0e-4, compact: 8.3e-5}
  box_inpainting: 5.0e-5
  motion_blur: 5.0e-5
  phase_retrieval: 5.0e-5
  nonlinear_blur: 1.0e-5
  gamma_blur: 1.0e-5
  hdr: {default: 2.0e-5, compact: 2.0e-4}
tau:
  default: 0.01
  compact: {default: 0.01, inpainting: 0.005, super_resolution: 0.0072, hdr: 0.033}
version: # 2024 or 2025
  default: 2025
  compact: {default: 2025, inpainting: 2024, super_resolution: 2024, gaussian_blur: 2024}
jump: true # On a linear task, draw the end of each Langevin chain directly.
