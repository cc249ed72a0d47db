"""Ways to spread work that stand in for `map`: threads, and Dask workers, local or on a cluster."""

import logging
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from pumacli.core.errors import PuadError, UsageError

# Like `map`: results come lazily, and in order.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
T = TypeVar("T")
U = TypeVar("U")
THREADS = 2
PATIENCE_SECONDS = 10
WORKER_PATIENCE_SECONDS = 120


def _kept_ahead(futures: Iterator[T], ahead: int) -> Iterator[T]:
    """Yields the futures, drawing only a few before their turn. Drawing one starts its work, so this bounds memory."""
    running: deque[T] = deque()
    for future in futures:
        running.append(future)
        if len(running) > ahead:
            yield running.popleft()
    while running:
        yield running.popleft()


def on_threads(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, on threads, a few items ahead of its consumer. For work in NumPy or Arrow, which let go of the lock."""
    items = iter(items)
    first = list(islice(items, 2))
    # On any other thread, such as one of these or a Dask worker's, the cores are already shared out.
    uses_threads = len(first) > 1 and threading.current_thread() is threading.main_thread()
    items = chain(first, items)
    if not uses_threads:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(THREADS) as pool:
        futures = (pool.submit(copy_context().run, function, item) for item in items)  # with the log's filters
        for future in _kept_ahead(futures, THREADS):
            yield future.result()


@contextmanager
def workers(jobs: int = 1, scheduler: str | None = None, without: Mapper = on_threads) -> Iterator[Mapper]:
    """Gives a `map` that runs on Dask workers, or `without` when none are asked for."""
    if jobs < 1 or (jobs > 1 and scheduler):
        raise UsageError("--jobs takes a number of at least 1, and cannot go with --scheduler.")
    if jobs == 1 and not scheduler:
        yield without
        return
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise PuadError(
            "--jobs and --scheduler need Dask. Install puad with its extra: pip install '.[dask]'."
        ) from None
    # Dask's advice, and its news of work that it does again, are nothing that the user can act on.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        # Dask opens an HTTP port even without its dashboard, so it is kept to this machine.
        local: dict[str, Any] = {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "scheduler_kwargs": {"dashboard": False},
        }
        cluster = scheduler or stack.enter_context(
            LocalCluster(n_workers=jobs, threads_per_worker=1, memory_limit=0, silence_logs=logging.CRITICAL, **local)
        )
        try:
            client = stack.enter_context(Client(cluster, timeout=PATIENCE_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise PuadError(
                f"no Dask scheduler answers at {scheduler}. Check the address, as in tcp://host:8786."
            ) from error
        yield partial(_map_on, client)


def _map_on(client: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map`, on a Dask client, which reruns the tasks of a worker that dies."""
    futures = (client.submit(partial(function, item), pure=False) for item in items)
    for future in _kept_ahead(futures, 2 * max(len(client.nthreads()), 1)):
        yield _result(client, future)


def _result(client: Any, future: Any) -> Any:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    seconds_without_worker = 0
    while seconds_without_worker < WORKER_PATIENCE_SECONDS:
        try:
            return future.result(timeout=PATIENCE_SECONDS)
        except TimeoutError:
            seconds_without_worker = 0 if client.nthreads() else seconds_without_worker + PATIENCE_SECONDS
        except (KilledWorker, FutureCancelledError, ModuleNotFoundError) as error:
            raise PuadError(
                f"the Dask cluster could not do the work ({error}). Workers need this release of puad."
            ) from error
    raise PuadError(
        f"the Dask scheduler has had no worker for {WORKER_PATIENCE_SECONDS} seconds. Start one with `dask worker`."
    )
