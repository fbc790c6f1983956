"""Faster kernels for a CPU's 3x3 convolutions, and the choice among them."""

from restore.engine.convolutions.choice import KernelChoice, speedup_name
from restore.engine.convolutions.int8 import INT8
from restore.engine.convolutions.routing import Kernel, routed
from restore.engine.convolutions.winograd import WINOGRAD

__all__ = ["INT8", "WINOGRAD", "Kernel", "KernelChoice", "routed", "speedup_name"]
