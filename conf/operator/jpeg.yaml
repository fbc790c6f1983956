# JPEG compression with libjpeg's tables.
name: jpeg
_target_: restore.operators.jpeg.compression
_partial_: true
quality: 10
subsampling: 2 # 1 stores colour at full size (4:4:4), and 2 at half (4:2:0).
