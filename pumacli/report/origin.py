"""Where a page came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pumacli.core.options import as_typed, as_word


@dataclass(frozen=True)
class Origin:
    """A page's command and inputs. A browser keeps all pages' marks together; `data_id` tells their assets apart."""

    command: str
    inputs: str
    data_id: str

    @classmethod
    def of(cls, command: Sequence[str], inputs: Sequence[Any], options: Any, data_id: str) -> "Origin":
        named = list(map(as_word, inputs))
        return cls(" ".join(["puad", *command, *named, *as_typed(options)]), ", ".join(named), data_id)
