"""Readings or bag tables to a model."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pumacli.commands.config import Config
from pumacli.commands.inherited import training_options
from pumacli.commands.options import TrainCommand
from pumacli.commands.training_input import training_table
from pumacli.core.errors import PuadError, UsageError, counted
from pumacli.core.log import Message, Progress, log, no_progress, recorded, say
from pumacli.core.options import as_list, build
from pumacli.core.table import Table
from pumacli.expected.sensors.roles import context_sensors, watched_sensors
from pumacli.io.files.atomic import Replacements, check_targets, is_stream
from pumacli.io.files.sources import Input
from pumacli.io.formats.writers import format_for, table_output
from pumacli.model.file import load_model, to_bytes
from pumacli.model.model import Model
from pumacli.training.core import Trained
from pumacli.training.options import TrainOptions
from pumacli.training.peers import comparable_sensors, peers_advice
from pumacli.training.train import hidden_positives, train_model
from pumacli.windows.bagging.context import context_advice, held_share_in, likely_context


def train(inputs: Sequence[Input], given: Mapping[str, Any], config: Config, progress: Progress = no_progress) -> Model:
    """Fits a model, and writes the files that the options name. After an update, returns the model that then stands."""
    options = build(TrainCommand, config.under(given))
    for target in (options.hidden_positives, options.ask):
        format_for(target)
    if given.get("report") and not options.ask:  # one at the top of an options file is meant for other commands
        log.warning("--report has no effect without --ask.")
    targets = [options.output, options.hidden_positives, options.ask, options.ask and options.report]
    check_targets(targets, [*inputs, *options.logs.inputs])
    if options.update:
        return _update(inputs, given, config, _model_file(options.output), progress)
    table = training_table(inputs, options, given)
    trained = train_model(table, options.training, progress)
    _write(trained, table, inputs, options)
    if log.isEnabledFor(logging.INFO):
        advise(trained, table, options.training)
    return trained.model


def advise(trained: Trained, table: Table, options: TrainOptions) -> None:
    from pumacli.training.upkeep.noisy import noisy_sensors_advice

    if views := trained.model.views:  # no other model takes --context or --peers
        sensors = [name for name in views.basis.sources.sensors if name not in views.basis.sources.peers]
        found = likely_context(sensors, partial(held_share_in, trained.data.table))
        watched = watched_sensors(options.watch, sensors, context=[])
        advice = [context_advice(found, sensors, options.context, list(watched))]
        if (recipe := trained.model.recipe) and (preprocessor := trained.model.preprocessor):
            context = [*context_sensors(options.context, sensors), *found]
            advice.append(peers_advice(trained.data.table, recipe, comparable_sensors(preprocessor, context)))
        for line in filter(None, advice + noisy_sensors_advice(trained.model, table, found)):
            log.info(line)


def _model_file(output: str | None) -> Path:
    if output is None or is_stream(output):
        raise UsageError("--update retrains a model file. Name it with -o.")
    if not Path(output).exists():
        raise PuadError(f"{output} does not exist, so there is nothing to update. Train it first, without --update.")
    return Path(output)


def _update(inputs: Sequence[Input], given: Mapping[str, Any], config: Config, path: Path, progress: Progress) -> Model:
    from pumacli.training.upkeep.retired import former_sensors
    from pumacli.training.upkeep.update import update

    old, asked = load_model(path), config.own | {name: value for name, value in given.items() if value is not None}
    stored = training_options(old, asked.get("method"))
    values = config.under(given, stored)
    if "settings" in stored and "settings" in asked:
        values["settings"] = [stored["settings"], *as_list(asked["settings"])]
    options = build(TrainCommand, values)
    options = replace(
        options,
        logs=replace(options.logs, may_be_past=True),
        reader=replace(options.reader, former_sensors=tuple(former_sensors(old))),
    )
    messages: list[Message] = []
    try:
        with recorded() as messages:  # the outcome is to be said first
            table = training_table(inputs, options, given)
            outcome = update(old, table, options.training, progress, has_log=bool(len(options.logs.events)))
            if outcome.trained:
                _write(outcome.trained, table, inputs, options, keeps_previous=True)
            elif options.ask:
                log.warning("no questions were written, as there is no new model to ask them.")
        if outcome.trained:
            log.info(f"{path} is replaced: {outcome.reason} The old model is now {_previous(path)}.")
        else:
            log.warning(f"{path} stays as it is: {outcome.reason}")
    finally:
        say(messages)
    for question in outcome.questions:
        log.warning(question)
    return outcome.trained.model if outcome.trained else old


def _write(
    trained: Trained, table: Table, inputs: Sequence[Input], options: TrainCommand, keeps_previous: bool = False
) -> None:
    """Writes all the files that the options name, or none if one fails."""
    with closing(Replacements()) as files:
        if options.hidden_positives:
            found = hidden_positives(trained)
            with table_output(options.hidden_positives, opened_by=files.open) as writer:
                writer.write(found)
            log.info(f"{options.hidden_positives}: {counted(len(found), 'unlabeled row')} that may be missed faults.")
        if options.ask:
            from pumacli.commands.asking import write_questions

            write_questions(files, trained, table, inputs, options)
        if options.output is not None:
            write_model(files, trained.model, Path(options.output), keeps_previous)
        files.put_in_place()


def _previous(path: Path) -> Path:
    return path.with_name(f"{path.stem}.previous{path.suffix}")


def write_model(files: Replacements, model: Model, path: Path, keeps_previous: bool) -> None:
    if keeps_previous:
        with files.open(_previous(path), permissions_of=path) as file:
            file.write(path.read_bytes())
    with files.open(path) as file:
        file.write(to_bytes(model))
