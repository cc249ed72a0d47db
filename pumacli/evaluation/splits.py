"""Splits for cross-validation. Bags and flagged episodes stay whole, and only flags decide them, never the truth."""

import itertools

import numpy as np

from pumacli.errors import PuadError, UsageError
from pumacli.io.table import factorize
from pumacli.training.dataset import Dataset
from pumacli.training.folds import stratified_folds

SPLITS = {"time": "forward in time", "stratified": "stratified by flag", "machine": "by machine"}

# Masks over bags: those to train on, and those to test.
Split = tuple[np.ndarray, np.ndarray]


def choose_split(data: Dataset, asked: str) -> str:
    if asked not in ("auto", *SPLITS):
        raise UsageError(f'--split "{asked}" is not one of {", ".join(SPLITS)}.')
    return asked if asked != "auto" else "time" if data.is_series else "stratified"


def make_splits(data: Dataset, how: str, folds: int, rng: np.random.Generator) -> list[Split]:
    if folds < 2:
        raise UsageError("--folds must be at least 2.")
    if how == "time":
        splits = _forward(data, folds)
    else:
        fold = _by_machine(data, folds) if how == "machine" else _stratified(data, folds, rng)
        splits = [(fold != number, fold == number) for number in range(folds)]
    splits = [(train, test) for train, test in splits if train.any() and test.any()]
    if not splits:
        raise PuadError(f"{data.table.name} has too few bags to split. Give it more data, or use a shorter --bag.")
    return splits


def _forward(data: Dataset, folds: int) -> list[Split]:
    """Each fold trains on all that came before it. The first has a third of the time, and a flag where it can."""
    if not data.is_series:
        raise PuadError(f"{data.table.name} has no start and end columns to split in time. Use --split stratified.")
    start = data.table.instants("bag" if "bag" in data.table and data.table["bag"].dtype.kind == "M" else "start")
    start = start[data.offsets[:-1]]
    # An episode counts as of its last bag, so a cut puts all of it on the later side, and training sees only the past.
    last = np.full(data.episode.max() + 1, start.min())
    np.maximum.at(last, data.episode[data.flagged], start[data.flagged])
    start[data.flagged] = last[data.episode[data.flagged]]
    allowed = np.unique(start)
    first = max(len(allowed) // 3, 1)
    if data.flagged.any():
        first = max(
            first, min(int(np.searchsorted(allowed, start[data.flagged].min(), "right")), 2 * len(allowed) // 3)
        )
    cuts = np.append(allowed, start.max() + 1)[np.unique(np.linspace(first, len(allowed), folds + 1).astype(int))]
    return [(start < low, (start >= low) & (start < high)) for low, high in itertools.pairwise(cuts)]


def _stratified(data: Dataset, folds: int, rng: np.random.Generator) -> np.ndarray:
    _, unit = factorize(np.where(data.episode >= 0, data.episode, -1 - np.arange(len(data.episode))))
    return stratified_folds(np.bincount(unit, data.flagged) > 0, folds, rng)[unit]


def _by_machine(data: Dataset, folds: int) -> np.ndarray:
    names, machine = (
        factorize(data.table["entity"][data.offsets[:-1]]) if "entity" in data.table else ([], data.episode)
    )
    if len(names) < 2:
        raise PuadError(f"{data.table.name} has fewer than two machines to split by. Bag it with --entity.")
    return np.argsort(np.argsort(-np.bincount(machine, data.flagged), kind="stable"))[machine] % folds
