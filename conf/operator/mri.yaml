# Whole columns of the Fourier transform of a grey image.
name: mri
_target_: restore.operators.cartesian_mri
_partial_: true
acceleration: 4 # One column in this many is measured. 4 and 8 are usual.
centre: 0.32 # The share of those that are the lowest frequencies.
seed: null # A number gives every image the same mask.
