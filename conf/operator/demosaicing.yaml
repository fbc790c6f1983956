# One colour at each pixel, as a camera sensor measures it.
name: demosaicing
_target_: restore.operators.bayer
_partial_: true
pattern: rggb # rggb, bggr, grbg or gbrg
