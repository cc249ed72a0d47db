"""Where networks are trained. torch is imported only when the answer needs it."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import log

DEVICES = ("auto", "cpu", "cuda", "mps")


def _may_have_gpu() -> bool:
    """Returns whether there may be a GPU, without the seconds that importing torch takes.

    It can miss a GPU whose device file appears only on first use, so only `auto` relies on it.
    """
    if not find_spec("torch") or version("torch").endswith("+cpu"):
        return False
    return sys.platform != "linux" or any(Path("/dev", name).exists() for name in ("nvidiactl", "kfd", "dxg"))


def available_gpus() -> list[str]:
    import torch

    return [name for name, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)) if backend.is_available()]


def _trouble_with(device: str) -> str | None:
    """Returns what goes wrong in a tiny operation, if anything. A GPU may be too old for this torch, or in use."""
    import torch

    try:
        ones = torch.ones((2, 2), device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        return str(error).strip().partition("\n")[0]
    return None


def choose_device(requested: str, gpu_is_faster: bool) -> str:
    if requested not in DEVICES:
        raise UsageError(f'--device "{requested}" is unknown. Use one of {", ".join(DEVICES)}.')
    if requested == "auto":
        for device in available_gpus() if gpu_is_faster and _may_have_gpu() else ():
            if (trouble := _trouble_with(device)) is None:
                return device
            log.warning(f"the {device} device cannot be used ({trouble}), so it is passed over.")
        return "cpu"
    if requested == "cpu":
        return requested
    if requested not in available_gpus():
        raise PuadError(f"torch finds no {requested} device here. Use --device cpu, or install a torch build for it.")
    if (trouble := _trouble_with(requested)) is not None:
        raise PuadError(f"the {requested} device cannot be used ({trouble}). Use --device cpu.")
    return requested


def copies_ahead(device: object) -> bool:
    """Returns whether a copy to the device may run unawaited. CUDA stages it first; others may read freed memory."""
    return str(device).startswith("cuda")


def device_failure(error: RuntimeError) -> str | None:
    """Returns what happened to the device, if the error is its own. torch tells that only in words."""
    if "out of memory" in str(error).lower():
        return "ran out of memory"
    first_line = str(error).strip().partition("\n")[0]
    return f"failed ({first_line})" if re.search(r"CUDA|CUBLAS|CUDNN|cuDNN|\bHIP|\bMPS", str(error)) else None


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps BLAS and torch to one thread. Small matrices gain nothing from more, and sums are the same anywhere."""
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else 0
    with threadpool_limits(1):
        if torch:
            torch.set_num_threads(1)
        try:
            yield
        finally:
            if torch:
                torch.set_num_threads(before)
