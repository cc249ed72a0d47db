"""Notes, warnings and progress. The library only emits them; the command line decides how they look."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

log = logging.getLogger("pumacli")
log.addHandler(logging.NullHandler())  # or Python would print warnings in a program that has not set up logging

# Wraps the steps of a long task, given its title.
Progress = Callable[[range, str], Iterable[int]]
Message = tuple[int, str]  # with its level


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
def _filtered(keep: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    log.addFilter(keep)
    try:
        yield
    finally:
        log.removeFilter(keep)


@contextmanager
def said_once() -> Iterator[None]:
    """For work that may start again, and would repeat itself."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        known = record.getMessage() in said
        said.add(record.getMessage())
        return not known

    with _filtered(is_new):
        yield


@contextmanager
def only_new_warnings(said_before: Collection[str]) -> Iterator[set[str]]:
    """Turns a warning that was said before into a note. Gives the set in which all warnings are collected."""
    said: set[str] = set()

    def demote(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            said.add(record.getMessage())
            if record.getMessage() in said_before:
                record.levelno, record.levelname = logging.INFO, "INFO"
        return log.isEnabledFor(record.levelno)

    with _filtered(demote):
        yield said


def must_arrive() -> AbstractContextManager[None]:
    """For messages that will not be said again. The handler then raises if it cannot write one."""

    def mark(record: logging.LogRecord) -> bool:
        record.must_arrive = True
        return True

    return _filtered(mark)


@dataclass
class Warnings:
    """Those of a run, for its report. A record that tells of an alert has `is_alert` set."""

    records: list[logging.LogRecord] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def texts(self, of_alerts: bool) -> list[str]:
        """Each once. The level is read only now, since a later filter may have turned a warning into a note."""
        own = (one for one in self.records if getattr(one, "is_alert", False) == of_alerts)
        return list(dict.fromkeys(one.getMessage() for one in own if one.levelno >= logging.WARNING))

    def kept(self) -> AbstractContextManager[None]:
        """Within it, warnings are added to these, and shown as usual."""

        def keep(record: logging.LogRecord) -> bool:
            if record.levelno >= logging.WARNING:
                self.records.append(record)
            return True

        return _filtered(keep)


@contextmanager
def recorded() -> Iterator[list[Message]]:
    """Holds messages back, with their levels, so that a worker can hand them to the process that shows them."""
    messages: list[Message] = []

    def keep(record: logging.LogRecord) -> bool:
        messages.append((record.levelno, record.getMessage()))
        return False

    level = log.level
    log.setLevel(logging.INFO)
    try:
        with _filtered(keep):
            yield messages
    finally:
        log.setLevel(level)


@contextmanager
def captured() -> Iterator[list[Message]]:
    """Like `recorded`, but after all filters have had their turn, so that whole commands can run within it."""
    messages: list[Message] = []

    class Capturing(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            messages.append((record.levelno, record.getMessage()))

    handlers, log.handlers = log.handlers, [Capturing()]
    propagates, log.propagate, level = log.propagate, False, log.level
    log.setLevel(logging.INFO)
    try:
        yield messages
    finally:
        log.handlers, log.propagate = handlers, propagates
        log.setLevel(level)


def say(messages: Iterable[Message]) -> None:
    """Shows those that were `recorded`."""
    for level, message in messages:
        log.log(level, message)
