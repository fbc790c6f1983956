name: ddrm
_target_: restore.samplers.DDRM
# 20 steps are too few to fill holes.
steps: {default: 20, inpainting: 100, box_inpainting: 100, demosaicing: 100, ct: 100}
eta: {default: 0.85, compact: {default: 0.85, inpainting: 1.0, motion_blur: 0.88}}
eta_b: {default: 1.0, compact: {default: 1.0, motion_blur: 0.74}}
cutoff: 0.03 # Singular values up to this share of the largest count as 0.
iterations: 20 # Lanczos steps, where the singular vectors have no closed form.
