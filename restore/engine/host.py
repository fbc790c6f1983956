"""PyTorch's global switches. The library sets them only while it works, and then puts them back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def usual_defaults() -> Iterator[None]:
    """New tensors are ordinary float32 ones on the CPU, whatever the calling program has chosen."""
    with ExitStack() as stack:
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.no_grad())
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield


@contextmanager
def float32_arithmetic(tf32_convolutions: bool = False) -> Iterator[None]:
    """Float32 means float32. By default cuDNN would round a convolution's inputs to TF32."""
    backends: Any = torch.backends
    wanted = {
        backends.cudnn.conv: "tf32" if tf32_convolutions else "ieee",
        backends.cuda.matmul: "ieee",
        backends.mkldnn.conv: "ieee",
        backends.mkldnn.matmul: "ieee",
    }
    with ExitStack() as stack:
        for switch, precision in wanted.items():
            hosts = switch.fp32_precision
            if precision != (hosts if hosts != "none" else "ieee"):
                stack.callback(setattr, switch, "fp32_precision", hosts)
                switch.fp32_precision = precision
        yield
