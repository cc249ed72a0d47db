"""An asset's first model, and its updates."""

from contextlib import closing

from pumacli.commands.train import advise, write_model
from pumacli.core.clock.durations import in_words
from pumacli.core.errors import PuadError, counted
from pumacli.core.log import log
from pumacli.core.table import Table
from pumacli.expected.series import FEWEST_FOR_VIEWS
from pumacli.io.files.atomic import Replacements
from pumacli.model.file import load_model
from pumacli.model.model import Model
from pumacli.site.assets import Asset
from pumacli.site.history import History, training_options, training_table
from pumacli.training.train import train_model
from pumacli.training.upkeep.update import Update, update


def train_first(asset: Asset, history: History) -> None:
    """Trains and saves the asset's first model, if there is enough history."""
    windows = history.read()
    span = int(windows.instants("end").max() - windows.instants("start").min()) if windows else 0
    needed, count = asset.options.schedule.first_wait, len(windows or ())
    if windows is None or span < needed or count < FEWEST_FOR_VIEWS:
        log.info(
            f"No model yet: its history is {counted(count, 'window')} over {in_words(span)}, "
            f"and --min-history waits for {in_words(needed)}, with {FEWEST_FOR_VIEWS} windows or more. "
            "Until then only its limits are watched."
        )
        return
    table = training_table(asset, windows)
    options = training_options(asset, table)
    trained = train_model(table, options)
    _save(asset, trained.model)
    advise(trained, table, options)


def take_new_settings(asset: Asset, history: History, scored_until: int) -> None:
    """Trains again with changed options, on the windows that have been scored."""
    # The new model need not do better: a new limit is meant to raise more alerts.
    windows = _windows(history)
    log.info("Its options have changed, so it is trained again.")
    outcome = _update(asset, windows.take(windows.instants("start") <= scored_until), must_prove_itself=False)
    if not outcome.trained:
        raise PuadError(f"its new options are not in effect: {outcome.reason} To begin anew, remove {asset.model}.")


def update_model(asset: Asset) -> None:
    outcome = _update(asset, _windows(History(asset)), must_prove_itself=True)
    if outcome.trained:
        log.info(f"Its model is replaced: {outcome.reason}")
    else:
        log.warning(f"its model stays as it is: {outcome.reason}")
    for question in outcome.questions:
        log.warning(question)


def _windows(history: History) -> Table:
    if (windows := history.read()) is None:
        raise PuadError(f"{history.folder} is empty. Restore it from a backup, or give the asset its exports again.")
    return windows


def _update(asset: Asset, windows: Table, must_prove_itself: bool) -> Update:
    table, has_log = training_table(asset, windows), bool(asset.logs().events)
    old, options = load_model(asset.model), training_options(asset, table)
    outcome = update(old, table, options, has_log=has_log, must_prove_itself=must_prove_itself, is_all_history=True)
    if outcome.trained:
        _save(asset, outcome.trained.model)
    return outcome


def _save(asset: Asset, model: Model) -> None:
    with closing(Replacements()) as files:
        write_model(files, model, asset.model, keeps_previous=asset.model.exists())
        files.put_in_place()
