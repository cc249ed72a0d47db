"""The entry point of `puad` and of `python -m pumacli`."""

import ctypes
import gc
import io
import os
import signal
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def _discard_unwritten() -> None:
    """Python flushes both streams as it exits, and would turn a closed pipe into a complaint and status 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system at once, so each next array would pay for its pages anew."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 2**23)
        mallopt(M_TRIM_THRESHOLD, 2**26)


def main() -> None:
    # Imports make many objects and no garbage, and OpenBLAS's idle threads spin: both slow every start.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_freed_memory()
    # While the alert engine runs in Python, a thread that scores the next batch would wait 5 ms after each NumPy call.
    sys.setswitchinterval(5e-5)
    # As an exception, a stop from systemd or `timeout` still removes scratch files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the letters of a sensor's name
    try:
        from pumacli.cli.main import app
        from pumacli.cli.shell import invocation

        invocation.own_process = True
        app(prog_name="puad", windows_expand_args=False)  # or --columns "f*" would match files
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        _discard_unwritten()
        gc.freeze()  # spares the collection at exit


if __name__ == "__main__":
    main()
