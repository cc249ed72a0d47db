"""The entry point of `puad` and of `python -m pumacli`."""

import gc
import os
import signal
import sys


def main() -> None:
    # Imports make many objects and no garbage, and OpenBLAS's idle threads spin: both slow every start.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # As an exception, a stop from systemd or `timeout` still removes scratch files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from pumacli.cli.main import app
        from pumacli.cli.shell import invocation

        invocation.own_process = True
        app(prog_name="puad")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # spares the collection at exit


if __name__ == "__main__":
    main()
