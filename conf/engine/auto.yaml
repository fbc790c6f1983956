# The fastest settings for this device and job that keep the result. They are also the library's
# defaults. See docs/devices.md.
name: auto
_target_: restore.engine.EngineSettings
device: auto # auto, cpu, mps, cuda or cuda:N
precision: auto # auto, float32, bfloat16 or int8
batch_size: null # As many as keep the device busy and fit its memory.
channels_last: true
compile: auto # auto, true or false
cuda_graphs: true
winograd: true # For a CPU's float32 convolutions, where it is timed to be faster.
