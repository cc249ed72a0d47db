"""Where networks are trained. torch is imported only when the answer needs it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from pumacli.errors import PuadError, UsageError

DEVICES = ("auto", "cpu", "cuda", "mps")


def _may_have_gpu() -> bool:
    """A quick look, which spares most servers the seconds that importing torch takes."""
    if version("torch").endswith("+cpu"):
        return False
    return sys.platform != "linux" or any(Path("/dev", name).exists() for name in ("nvidiactl", "kfd", "dxg"))


def available_gpus() -> list[str]:
    if not _may_have_gpu():
        return []
    import torch

    return [name for name, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)) if backend.is_available()]


def choose_device(requested: str, gpu_is_faster: bool) -> str:
    if requested not in DEVICES:
        raise UsageError(f'--device "{requested}" is unknown. Use one of {", ".join(DEVICES)}.')
    if requested == "auto":
        return next(iter(available_gpus()), "cpu") if gpu_is_faster else "cpu"
    if requested != "cpu" and requested not in available_gpus():
        raise PuadError(f"torch finds no {requested} device here. Use --device cpu, or install a torch build for it.")
    return requested


def copies_ahead(device: object) -> bool:
    """CUDA stages a copy before it returns, so no step need wait for it. Other devices may read freed memory."""
    return str(device).startswith("cuda")


def is_out_of_memory(error: RuntimeError) -> bool:
    """CUDA has an exception class for this, but MPS only says it."""
    return "out of memory" in str(error).lower()


@contextmanager
def one_thread() -> Iterator[None]:
    """Small matrices gain nothing from threads, and sums come out the same on any number of cores."""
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
