"""Where a page came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pumacli.core.options import as_typed, as_word
from pumacli.io.files.sources import is_path


@dataclass(frozen=True)
class Origin:
    """A browser keeps the marks of all local files together, and `asset` tells those of different assets apart."""

    command: str
    inputs: str
    asset: str

    @classmethod
    def of(cls, command: Sequence[str], inputs: Sequence[Any], options: Any, own_files: Sequence[Any]) -> "Origin":
        """`own_files` may be those that stay with one asset for good, the likeliest first."""
        named = list(map(as_word, inputs))
        own = next(Path(file) for file in own_files if is_path(file) and str(file) != "-")
        return cls.at(own, " ".join(["puad", *command, *named, *as_typed(options)]), ", ".join(named))

    @classmethod
    def at(cls, own_file: Path, command: str, inputs: str) -> "Origin":
        return cls(command, inputs, hashlib.sha256(bytes(own_file.resolve())).hexdigest()[:12])
