"""The entry point of `puad` and of `python -m pumacli`."""

import gc
import io
import os
import signal
import sys


def _discard_unwritten() -> None:
    """Python flushes both streams as it exits, and would turn a closed pipe into a complaint and status 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main() -> None:
    # Imports make many objects and no garbage, and OpenBLAS's idle threads spin: both slow every start.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
