# The mean of red, green and blue.
name: colorization
_target_: restore.operators.greyscale
_partial_: true
