name: ddrm
_target_: restore.samplers.DDRM
# 20 steps are too few to fill holes.
steps: {default: 20, inpainting: 100, box_inpainting: 100, demosaicing: 100, ct: 100}
eta: 0.85
eta_b: 1.0
cutoff: 0.03 # Singular values up to this share of the largest count as 0.
iterations: 20 # Lanczos steps, where the singular vectors have no closed form.
