name: gaussian
_target_: restore.noise.GaussianNoise
sigma: 0.01 # For CT, whose fine detail is measured weakly.
