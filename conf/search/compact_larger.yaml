# @package _global_
# A second search, for a baseline whose first winner ended below its input; see docs/tuning.md.
# Name the sampler and the task, and pass tuning.root=[FACES,PHOTOS].
tuning:
  name: compact_larger
  images: 8
  crop: 96
  trials: 12
