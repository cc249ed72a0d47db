"""The recipe as JSON. It is the versioned part of a bag table, and every model holds one too."""

import json
from dataclasses import asdict, fields
from typing import Annotated, Any

import msgspec

from pumacli.core.errors import PuadError, listing
from pumacli.core.stored import upgrades
from pumacli.core.stored.versions import Format
from pumacli.core.table import Table
from pumacli.windows.recipe import Recipe, Remark
from pumacli.windows.statistics import STATISTICS

Length = Annotated[int, msgspec.Meta(gt=0)]


class StoredRecipe(msgspec.Struct, forbid_unknown_fields=True):
    """The schema. `reader` and `habits` hold only the settings that have a value."""

    window: Length
    bag: Length
    offset: int
    sensors: tuple[str, ...]
    units: dict[str, str]
    off: str | None
    reader: dict[str, Any]
    habits: dict[str, Any]
    statistics: tuple[str, ...]
    history: Length
    angles: tuple[str, ...]
    detects_angles: bool
    counters: tuple[str, ...] | None
    remarks: tuple[Remark, ...]
    peers: bool


RECIPE = Format("recipe", "Bag the readings again, or remove that column.", upgrades.RECIPE_STEPS)


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def recipe_to_json(recipe: Recipe) -> str:
    values = asdict(recipe)
    for part, unset in (("reader", (None, ())), ("habits", (None,))):
        values[part] = {name: value for name, value in values[part].items() if value not in unset}
    stored = {name: values[name] for name in StoredRecipe.__struct_fields__}
    return compact_json({"format": RECIPE.number, **stored})


def recipe_from_json(text: str, source: str) -> Recipe:
    """Reads any released format. `source` names the file in errors."""
    try:
        stored = json.loads(text)
        RECIPE.upgrade(stored, RECIPE.check_number(stored.pop("format"), source))
        msgspec.convert(stored, StoredRecipe)
        recipe = msgspec.convert(stored, Recipe)
        known = {entry.name for entry in fields(recipe.reader)}
        if unknown := (set(stored["reader"]) - known) | (set(recipe.statistics) - set(STATISTICS)):
            raise PuadError(f"{source} uses {listing(sorted(unknown))}, which this release lacks. Upgrade puad.")
    except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError, msgspec.ValidationError) as error:
        raise PuadError(f"{source} has a damaged recipe. {RECIPE.remedy}") from error
    return recipe


def recipe_of(table: Table) -> Recipe | None:
    return recipe_from_json(table.recipe, table.name) if table.recipe else None
