# One set of settings for every task and prior; see docs/fast.md.
name: subdaps_fast
_target_: restore.samplers.SubDAPSFast
steps: 12 # The cost, in full-size network calls.
texture: 1.0 # From 0, for the best PSNR, to 2, for the best LPIPS.
scales: [4, 2, 1]
start: 0.5
end: 0.04 # At noise 0.05; it follows the fourth root of the noise.
prior_weight: 0.45
relaxation: 1.2
colour: 0.875
last_fit: 1.0
grain: 0.007
iterations: 8
