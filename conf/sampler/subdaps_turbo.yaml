# Trained through its operators, with weights of its own (prior=turbo); see docs/turbo.md.
name: subdaps_turbo
_target_: restore.samplers.SubDAPSTurbo
texture: 1.0 # From 0, for the best PSNR, to 2, for the most natural picture.
iterations: 6 # The most for a data step that has no closed form.
