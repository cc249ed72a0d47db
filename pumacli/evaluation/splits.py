"""Splits for cross-validation. Bags and flagged episodes stay whole, and only flags decide them, never the truth."""

import itertools

import numpy as np

from pumacli.core.errors import PuadError, UsageError
from pumacli.core.table import factorize
from pumacli.training.dataset import Dataset
from pumacli.training.folds import grouped_folds

SPLITS = {"time": "forward in time", "stratified": "stratified by flag", "machine": "by machine"}

# Masks over bags: those to train on, and those to test.
Split = tuple[np.ndarray, np.ndarray]


def choose_split(data: Dataset, asked: str) -> str:
    if asked not in ("auto", *SPLITS):
        raise UsageError(f'--split "{asked}" is not one of {", ".join(SPLITS)}.')
    if asked != "auto":
        return asked
    return "time" if data.is_series else "stratified"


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
    """Returns splits that each train on all earlier time. The first has a third of it, and a flag where it can."""
    if not data.is_series:
        raise PuadError(f"{data.table.name} has no start and end columns to split in time. Use --split stratified.")
    start = _bag_times(data)
    times = np.unique(start)
    first = max(len(times) // 3, 1)
    if data.flagged.any():
        after_first_flag = int(np.searchsorted(times, start[data.flagged].min(), "right"))
        first = max(first, min(after_first_flag, 2 * len(times) // 3))
    places = np.unique(np.linspace(first, len(times), folds + 1).astype(int))
    cuts = np.append(times, start.max() + 1)[places]
    return [(start < low, (start >= low) & (start < high)) for low, high in itertools.pairwise(cuts)]


def _bag_times(data: Dataset) -> np.ndarray:
    """Returns each bag's start. An episode's all have that of its last, so that training sees only the past."""
    start = data.table.bag_starts()[data.offsets[:-1]]
    episode = data.episode[data.flagged]
    last = np.full(data.episode.max() + 1, start.min())
    np.maximum.at(last, episode, start[data.flagged])
    start[data.flagged] = last[episode]
    return start


def _stratified(data: Dataset, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Returns each bag's fold. Each episode is dealt out as one unit, and so is each unflagged bag."""
    own_number = -1 - np.arange(len(data.episode))
    _, unit = factorize(np.where(data.episode >= 0, data.episode, own_number))
    return grouped_folds(unit, data.flagged, folds, rng)


def _by_machine(data: Dataset, folds: int) -> np.ndarray:
    """Returns each bag's fold. Machines are dealt out from the most flagged down, so that folds share the flags."""
    if "entity" not in data.table or len(set(data.table["entity"])) < 2:
        raise PuadError(f"{data.table.name} has fewer than two machines to split by. Bag it with --entity.")
    _, machine = factorize(data.table["entity"][data.offsets[:-1]])
    most_flagged_first = np.argsort(-np.bincount(machine, data.flagged), kind="stable")
    place = np.argsort(most_flagged_first)
    return place[machine] % folds
