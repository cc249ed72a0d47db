"""The files in `templates` as pages, with every value escaped."""

from datetime import datetime
from functools import cache

import jinja2

from pumacli import __version__
from pumacli.core.clock.durations import duration_in_words
from pumacli.core.errors import printable


def _without_controls(value: object) -> object:
    """Returns a text without its control characters, which escaping would leave in users' names."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


@cache  # a site has many pages, and compiling takes longer than filling one
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_without_controls,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["duration"] = duration_in_words
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def rendered(template: str, /, **values: object) -> bytes:
    made = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
    return _environment().get_template(template).render(values, version=__version__, made=made).encode()
