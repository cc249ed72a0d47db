"""Failures that the user can mend. Each message names the cause and the remedy."""

import errno
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

LEAST_LIKENESS = 0.2  # by difflib's ratio


class PuadError(Exception):
    """Bad input, or a job that cannot be done."""

    exit_code = 1


class UsageError(PuadError):
    """Options that make no sense, whatever the data."""

    exit_code = 2


class DivergedError(PuadError):
    def __init__(self, message: str = "") -> None:
        super().__init__(
            message or "training diverged: its loss is no longer a number. Lower the rate, as in --set rate=0.0003."
        )


class NoReadingsError(PuadError):
    """An input that holds no rows. To `score` that is a dead feed, not a bad file."""


class DeadFeedError(NoReadingsError):
    """Nothing to score, or readings that are too old. `scores` has the rows made, since a state is now past them."""

    def __init__(self, message: str, scores: object = None) -> None:
        super().__init__(message)
        self.scores = scores


def explained(error: Exception) -> str:
    """Any failure, in a sentence for the user."""
    if isinstance(error, PuadError):
        return str(error)
    if isinstance(error, PermissionError):
        return f"{error.filename or 'a file'}: {error.strerror}. Check its permissions, and that nothing has it open."
    if isinstance(error, OSError):
        return f"{error.filename or 'a file'}: {error.strerror or error}. Check its path, permissions and free space."
    if isinstance(error, ModuleNotFoundError) and error.name == "torch":  # `make demo` leaves it out
        return "this needs torch, which is not installed. Run `pip install torch`."
    if isinstance(error, MemoryError):
        return "out of memory. Use a longer --window, or fewer sensors."
    return f"unexpected {type(error).__name__}: {error}. This is a fault in puad; --debug shows where."


@contextmanager
def in_scratch_space() -> Iterator[None]:
    """Explains a full disk while a scratch file is written, whose place the user has not named and may not know."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise PuadError(
            f"a scratch file in {tempfile.gettempdir()} cannot be written ({error.strerror}). "
            "Free some space there, or set TMPDIR to a folder that has more."
        ) from error


def closest(name: str, candidates: Iterable[str]) -> str:
    """A sentence that suggests the likeliest intended name, or nothing if none is at all like it."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    containing = [folded for folded in by_folded if name.casefold() in folded]
    matches = get_close_matches(name.casefold(), containing or list(by_folded), n=1, cutoff=LEAST_LIKENESS)
    return f' Closest match: "{by_folded[matches[0]]}".' if matches else ""


def listing(names: Iterable[object], most: int = 5) -> str:
    quoted = [f'"{name}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Escapes control characters, so that users' names reach the terminal as text, and cannot begin a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda match: repr(match[0])[1:-1], text)


def require(condition: object, what: str) -> None:
    """Raises ValueError unless the condition holds. It guards what is stored, so that a damaged file is never used."""
    if not condition:
        raise ValueError(what)
