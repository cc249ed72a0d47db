"""Notes, warnings and progress. The library only emits them; the command line decides how they look."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

# Wraps the steps of a long task, given its title.
Progress = Callable[[range, str], Iterable[int]]
Message = tuple[int, str]  # with its level
Filter = Callable[[logging.LogRecord], bool]
T = TypeVar("T")

# Each thread has its own, since a worker may run several assets at once.
_filters: ContextVar[tuple[Filter, ...]] = ContextVar("filters", default=())
_held_back: ContextVar[list[Message] | None] = ContextVar("held_back", default=None)


class _Log(logging.LoggerAdapter[logging.Logger]):
    """Leads each message through this thread's filters, innermost first."""

    def log(self, level: int, msg: object, *args: object, extra: Any = None, **_: Any) -> None:
        record = self.logger.makeRecord(self.logger.name, level, "", 0, msg, args, None, extra=extra)
        if not all(keep(record) for keep in reversed(_filters.get())):
            return
        if (messages := _held_back.get()) is not None:
            messages.append((record.levelno, record.getMessage()))
        elif self.isEnabledFor(record.levelno):
            self.logger.handle(record)


log = _Log(logging.getLogger("pumacli"))
log.logger.addHandler(logging.NullHandler())  # or Python would print warnings in a program that has not set up logging


def no_progress(steps: range, title: str) -> Iterable[int]:
    return steps


@contextmanager
def _set(variable: ContextVar[T], value: T) -> Iterator[None]:
    before = variable.get()
    variable.set(value)
    try:
        yield
    finally:
        variable.set(before)


def _filtered(keep: Filter) -> AbstractContextManager[None]:
    return _set(_filters, (*_filters.get(), keep))


def muted() -> AbstractContextManager[None]:
    """Drops all messages. It is for repeated work, such as the folds of a cross-validation, whose notes are noise."""
    return _filtered(lambda _: False)


@contextmanager
def said_once() -> Iterator[None]:
    """Drops each message that was already logged within it. It is for work that may start again."""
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
        return True

    with _filtered(demote):
        yield said


def must_arrive() -> AbstractContextManager[None]:
    """Makes the handler raise if it cannot write a message. It is for those that will not be said again."""

    def mark(record: logging.LogRecord) -> bool:
        record.must_arrive = True
        return True

    return _filtered(mark)


@dataclass
class Warnings:
    """The warnings of a run, for its report. A record that tells of an alert has `is_alert` set."""

    records: list[logging.LogRecord] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def texts(self, of_alerts: bool) -> list[str]:
        """Returns the distinct warnings that tell of alerts, or else the others."""
        own = (one for one in self.records if getattr(one, "is_alert", False) == of_alerts)
        return list(dict.fromkeys(one.getMessage() for one in own))

    def kept(self) -> AbstractContextManager[None]:
        """Collects the warnings that are logged within it. They are also shown as usual."""

        def keep(record: logging.LogRecord) -> bool:
            if record.levelno >= logging.WARNING:
                self.records.append(record)
            return True

        return _filtered(keep)


@contextmanager
def recorded() -> Iterator[list[Message]]:
    """Holds messages back, with their levels, so that they can be shown later or by another process."""
    messages: list[Message] = []
    with _set(_filters, ()), _set(_held_back, messages):
        yield messages


def say(messages: Iterable[Message]) -> None:
    """Logs the messages that were `recorded`."""
    for level, message in messages:
        log.log(level, message)
