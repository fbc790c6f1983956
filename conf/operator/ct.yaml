# Parallel-beam projections of a grey image.
name: ct
_target_: restore.operators.parallel_beam
_partial_: true
views: 30
