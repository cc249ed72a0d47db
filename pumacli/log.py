"""Notes, warnings and progress. The library only emits them; the command line decides how they look."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("pumacli")

# Wraps the steps of a long task, given its title.
Progress = Callable[[range, str], Iterable[int]]


def no_progress(steps: range, title: str) -> Iterable[int]:
    return steps


@contextmanager
def muted() -> Iterator[None]:
    """For work that is repeated, such as the folds of a cross-validation, whose notes would only be noise."""
    before, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = before


@contextmanager
def said_once() -> Iterator[None]:
    """For work that may start again, and would repeat itself."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        known = record.getMessage() in said
        said.add(record.getMessage())
        return not known

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


@contextmanager
def recorded() -> Iterator[list[tuple[int, str]]]:
    """Holds messages back, with their levels, so that a worker can hand them to the process that shows them."""
    messages: list[tuple[int, str]] = []

    def keep(record: logging.LogRecord) -> bool:
        messages.append((record.levelno, record.getMessage()))
        return False

    level = log.level
    log.setLevel(logging.INFO)
    log.addFilter(keep)
    try:
        yield messages
    finally:
        log.removeFilter(keep)
        log.setLevel(level)
