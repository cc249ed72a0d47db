"""The recipe as JSON. It is the versioned part of a bag table, and every model holds one too."""

import json
from dataclasses import asdict, fields

import msgspec

from pumacli.core.errors import PuadError, listing, require
from pumacli.core.stored import upgrades
from pumacli.core.stored.versions import Format
from pumacli.core.table import Table
from pumacli.windows.recipe import Recipe
from pumacli.windows.statistics import STATISTICS

RECIPE = Format("recipe", "Bag the readings again, or remove that column.", upgrades.RECIPE_STEPS)


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def recipe_to_json(recipe: Recipe) -> str:
    """Returns every field of the recipe. Of `reader` and `habits` it keeps only the settings that have a value."""
    values = asdict(recipe)
    values["reader"] = {name: value for name, value in values["reader"].items() if value not in (None, ())}
    values["habits"] = {name: value for name, value in values["habits"].items() if value is not None}
    return compact_json({"format": RECIPE.number, **values})


def recipe_from_json(text: str, source: str) -> Recipe:
    """Reads any released format. `source` names the file in errors."""
    try:
        stored = json.loads(text)
        RECIPE.upgrade(stored, RECIPE.check_number(stored.pop("format"), source))
        require(set(stored) == {entry.name for entry in fields(Recipe)}, "a recipe has all its fields, and no others")
        require(min(stored["window"], stored["bag"], stored["history"]) > 0, "its lengths are positive")
        recipe = msgspec.convert(stored, Recipe)
        known = {entry.name for entry in fields(recipe.reader)}
        if unknown := (set(stored["reader"]) - known) | (set(recipe.statistics) - set(STATISTICS)):
            raise PuadError(f"{source} uses {listing(sorted(unknown))}, which this release lacks. Upgrade puad.")
    except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError, msgspec.ValidationError) as error:
        raise PuadError(f"{source} has a damaged recipe. {RECIPE.remedy}") from error
    return recipe


def recipe_of(table: Table) -> Recipe | None:
    return recipe_from_json(table.recipe, table.name) if table.recipe else None
