name: ddrm
_target_: restore.samplers.DDRM
steps: {default: 20, inpainting: 100, box_inpainting: 100} # 20 are too few to fill holes.
eta: 0.85
eta_b: 1.0
cutoff: 0.03 # Singular values up to this share of the largest count as 0.
iterations: 20 # Lanczos steps, where the singular vectors have no closed form.
