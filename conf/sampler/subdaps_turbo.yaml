# Trained through its operators, with weights of its own (prior=turbo); see docs/turbo.md.
name: subdaps_turbo
_target_: restore.samplers.SubDAPSTurbo
# From 0, for the best PSNR, to 2, for the most natural picture.
texture: {default: 1.0, denoising: 0.0, jpeg: 0.0}
iterations: 6 # The most for a data step that has no closed form.
