name: ddnm
_target_: restore.samplers.DDNM
steps: 100
eta: {default: 0.85, compact: {default: 0.85, inpainting: 1.0, motion_blur: 0.91}}
plus: true # DDNM+, which allows for noise. false fits the measurement exactly.
travel_length: 1 # Time travel walks each stretch of this many steps...
travel_repeat: 1 # ...this many times.
cutoff: # Singular values up to this share of the largest count as 0.
  default: 0.03
  compact: {default: 0.03, motion_blur: 0.028}
iterations: 20 # Lanczos steps, where the singular vectors have no closed form.
