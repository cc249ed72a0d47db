"""Sensors that have left or joined since a model was trained, and the settings that go with those that left."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pumacli.core.errors import PuadError, listing
from pumacli.core.log import log
from pumacli.core.table import Table
from pumacli.expected.sensors.limits import limits_of, tolerances_of
from pumacli.expected.sensors.recalibrated import fits
from pumacli.expected.sensors.roles import watched_sensors
from pumacli.io.readings.layout import sensors_matching
from pumacli.io.vocabulary import matches_any
from pumacli.model.model import Model
from pumacli.training.options import TrainOptions
from pumacli.windows.features.feature import Feature, level_columns
from pumacli.windows.off import alternatives, named_sensor, parse_rule
from pumacli.windows.recipe_format import recipe_of, recipe_to_json

# Refuses an option's entry unless it fits these sensors.
Check = Callable[[str, list[str]], object]
CHECKS: dict[str, Check] = {
    "watch": lambda entry, names: watched_sensors([entry], names, context=[]),
    "context": lambda entry, names: sensors_matching(entry, names, "--context"),
    "limit": lambda entry, names: limits_of([entry], names),
    "tolerance": lambda entry, names: tolerances_of([entry], names),
}


def check_named_sensors(options: TrainOptions, sensors: list[str]) -> None:
    for name, check in CHECKS.items():
        for entry in getattr(options, name):
            check(entry, sensors)


def _silent(table: Table, since: int) -> set[str]:
    rows = table.instants("start") >= since
    return {sensor for sensor, name in level_columns(table.features).items() if np.isnan(table[name][rows]).all()}


def _without(table: Table, sensors: set[str]) -> Table:
    kept = {name: column for name, column in table.columns.items() if Feature.named(name).sensor not in sensors}
    return replace(table, columns=kept)


def without_silent_sensors(table: Table) -> Table:
    """Drops the sensors that have no reading at all, as `bag` would."""
    return _without(table, _silent(table, int(table.instants("start").min())))


def without_retired_sensors(table: Table, old: Model, lately: int, retired_after: int | None) -> Table:
    """Drops retired sensors from the table and its recipe: those that have been silent from `retired_after` on.

    One that was retired earlier is still in the history, so only a sensor that has reported `lately` can join.
    """
    retired = _silent(table, lately) - set(old.sensors)
    if retired_after is not None:
        retired |= _silent(table, retired_after)
    kept = _without(without_silent_sensors(table), retired)
    sensors = list(level_columns(kept.features))
    if gone := [sensor for sensor in old.sensors if sensor not in sensors]:
        log.warning(f"{listing(gone)} without new readings, and left out of the new model until an update finds some.")
    if joining := [sensor for sensor in sensors if sensor not in old.sensors]:
        log.info(f"{listing(joining)} new, and part of the new model.")
    return _with_recipe_for(kept, sensors)


def _still_fitting(
    option: str, entries: Sequence[str], check: Check, known: list[str], kept: list[str]
) -> Iterator[str]:
    """Yields entries that name only `kept` sensors, and warns of the rest. Raises if one names no `known` sensor."""
    for entry in entries:
        check(entry, known)
        try:
            check(entry, kept)
        except PuadError:
            log.warning(f'{option} "{entry}" names a sensor that is left out, so the new model goes without it.')
        else:
            yield entry


def _with_recipe_for(table: Table, sensors: list[str]) -> Table:
    """Narrows the table's recipe to these sensors, so that the next update does not look for the others."""
    if (recipe := recipe_of(table)) is None:
        return table

    def present(patterns: Sequence[str]) -> tuple[str, ...]:
        gone = set(recipe.sensors) - set(sensors)
        return tuple(
            pattern
            for pattern in patterns
            if any(matches_any((pattern,), name) for name in sensors)
            or not any(matches_any((pattern,), name) for name in gone)
        )

    def check_rule(rule: str, names: list[str]) -> list[str]:
        return [named_sensor(condition, names, "--off") for condition in parse_rule(rule)[0]]

    rules = alternatives(recipe.off) if recipe.off else []
    kept = list(_still_fitting("--off", rules, check_rule, list(recipe.sensors), sensors))
    narrowed = replace(
        recipe,
        off=recipe.off if kept == rules else " or ".join(kept) or None,
        angles=present(recipe.angles),
        counters=recipe.counters and present(recipe.counters),
        reader=replace(recipe.reader, columns=present(recipe.reader.columns)),
    )
    return replace(table, recipe=recipe_to_json(narrowed))


def former_sensors(model: Model) -> list[str]:
    return list(dict.fromkeys([*model.sensors, *model.training.options.retired]))


def options_for(table: Table, options: TrainOptions, old: Model) -> TrainOptions:
    """Returns the options without the entries that name a retired sensor, as a site's may go on doing for good."""
    sensors, stored = list(level_columns(table.features)), old.training.options
    retired = [sensor for sensor in former_sensors(old) if sensor not in sensors]

    kept: dict[str, Any] = {
        name: tuple(_still_fitting(f"--{name}", getattr(options, name), check, sensors + retired, sensors))
        for name, check in CHECKS.items()
    }
    return replace(
        options,
        **kept,
        recalibrated=tuple(one for one in options.recalibrated if one not in stored.recalibrated or fits(one, table)),
        retired=tuple(retired),
    )
