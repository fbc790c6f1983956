# The weights of sampler=subdaps_turbo, which ship in the package; see docs/turbo.md.
name: turbo
_target_: restore.priors.load_turbo
weights: null # Or a turbo.safetensors from `python -m train recipe=turbo`.
scales: null # Those in the file.
