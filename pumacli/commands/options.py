"""All the options of each command: its files, and the groups that the layers below it read."""

from dataclasses import dataclass
from functools import partial

from pumacli.core.errors import UsageError
from pumacli.core.options import group, option
from pumacli.evaluation.options import ComparisonPlan
from pumacli.io.options import Logs, ReadOptions
from pumacli.scoring.options import ScoreOptions
from pumacli.training.options import TrainOptions, prior_option
from pumacli.training.upkeep.schedule import Schedule

OUTPUT_SPELLINGS = ("--output", "-o")
STATUS_FORMATS = ("table", "csv", "jsonl", "parquet", "prometheus")
TABLE_READING = ("sheet", "decimal", "dayfirst", "encoding", "label_column", "truth_column")

_format = partial(option, None, "csv, jsonl, parquet or table. Default: by -o's extension, else csv.", "NAME")
_report = partial(option, None, "Also write an HTML report.", "FILE")
_notify = partial(option, (), "Send each new alert to this Apprise URL, or $VARIABLE.", "URL", is_secret=True)


@dataclass(frozen=True)
class Cluster:
    jobs: int = option(1, "Work on this many local Dask workers.", "N")
    scheduler: str | None = option(None, "Work on this Dask cluster.", "ADDRESS")


@dataclass(frozen=True)
class WindowOptions:
    """How readings become windows and bags."""

    window: str | None = option(None, "The length of a window, like 10min.", "DURATION")
    bag: str | None = option(None, "The length of a bag, like 4h, or its number of windows.", "DURATION")
    offset: str | None = option(None, "Move the grid, as 6h does for shifts from 06:00.", "DURATION")
    off: str | None = option(None, 'When the machine is off, like "speed<50". Stored in the model.', "RULE")
    angles: tuple[str, ...] = option((), "Sensors that wrap at 360, or none. Default: detected.", "NAMES", commas=True)
    counters: tuple[str, ...] = option(
        (), "Sensors that only count up, or none. Default: detected.", "NAMES", commas=True
    )
    peers: bool = option(False, "Judge each machine against the others at the same moment. Stored in the model.")


@dataclass(frozen=True)
class BagCommand:
    output: str | None = option(None, "The bag table. Default: standard output.", "FILE", spellings=OUTPUT_SPELLINGS)
    format: str | None = _format()
    windowing: WindowOptions = group(WindowOptions)
    logs: Logs = group(Logs)
    reader: ReadOptions = group(ReadOptions)
    cluster: Cluster = group(Cluster)


@dataclass(frozen=True)
class TrainCommand:
    output: str | None = option(None, "The model file. Required.", "FILE", spellings=OUTPUT_SPELLINGS)
    update: bool = option(False, "Retrain the model at -o, and replace it only if the new one is no worse.")
    training: TrainOptions = group(TrainOptions)
    ask: str | None = option(None, "Write the ten stretches whose answers would teach most.", "FILE")
    report: str | None = option(None, "With --ask: also write a page in which to answer.", "FILE")
    hidden_positives: str | None = option(None, "Write the unlabeled rows that look like missed faults.", "FILE")
    windowing: WindowOptions = group(WindowOptions)
    logs: Logs = group(Logs, without=("truth",))
    reader: ReadOptions = group(ReadOptions, without=("truth_column",))


@dataclass(frozen=True)
class ScoreCommand:
    output: str | None = option(None, "The scores. Default: standard output.", "FILE", spellings=OUTPUT_SPELLINGS)
    format: str | None = _format()
    bags_out: str | None = option(None, "Also write a row for each bag.", "FILE")
    append: bool = option(False, "Add to the output files instead of replacing them.")
    report: str | None = _report()
    notify: tuple[str, ...] = _notify()
    scoring: ScoreOptions = group(ScoreOptions)
    cluster: Cluster = group(Cluster)

    def __post_init__(self) -> None:
        if self.append and not (self.output or self.bags_out):
            raise UsageError("--append adds to a file. Name it with -o.")
        if self.report and self.scoring.follow:
            raise UsageError("--report needs an end to the readings, so it cannot go with --follow.")


@dataclass(frozen=True)
class StatusCommand:
    output: str | None = option(None, "The list. Default: standard output.", "FILE", spellings=OUTPUT_SPELLINGS)
    format: str | None = option(
        None, "table (on a terminal), csv (elsewhere), jsonl, parquet or prometheus.", "NAME", offers=STATUS_FORMATS
    )
    max_age: str | None = option(None, "A machine whose newest reading is older is silent. Exit with 4.", "DURATION")

    def __post_init__(self) -> None:
        if self.format not in (None, *STATUS_FORMATS):
            raise UsageError(f'--format "{self.format}" is not one of {", ".join(STATUS_FORMATS)}.')


@dataclass(frozen=True)
class RunCommand:
    notify: tuple[str, ...] = _notify()
    update: bool = option(False, "Update the models now, and not only when a month has passed.")
    cluster: Cluster = group(Cluster)


@dataclass(frozen=True)
class SiteOptions:
    """Keys for the top of a site file alone."""

    folder: str | None = option(None, "Where the assets' folders go. Default: NAME-assets beside NAME.toml.", "FOLDER")
    url: str | None = option(None, "Where that folder is served. Notices then link to their alert.", "URL")

    def __post_init__(self) -> None:
        if self.url and not self.url.lower().startswith(("http://", "https://", "file://")):
            raise UsageError('url is no address for a browser. Write it like url = "https://plant.example.com/puad".')


@dataclass(frozen=True)
class AssetOptions:
    """The keys of an asset's table in a site file."""

    input: tuple[str, ...] = option((), "Its exports: files, folders or patterns.", "PATTERN")
    schedule: Schedule = group(Schedule)
    notify: tuple[str, ...] = _notify()
    windowing: WindowOptions = group(WindowOptions)
    training: TrainOptions = group(TrainOptions)
    scoring: ScoreOptions = group(
        ScoreOptions, only=("sensitivity", "threshold", "min_length", "bridge", "max_age", "without", "forget")
    )
    logs: Logs = group(Logs, without=("truth",))
    reader: ReadOptions = group(ReadOptions, without=("truth_column",))


@dataclass(frozen=True)
class EvalCommand:
    report: str | None = _report()
    review: str | None = option(None, "Write twenty unflagged stretches that are worth an answer.", "FILE")
    faults_out: str | None = option(None, "Write a row for each fault: whether it was caught, and how early.", "FILE")
    prior: float | None = prior_option()
    logs: Logs = group(Logs, without=("exclude",))
    reader: ReadOptions = group(ReadOptions, only=TABLE_READING)

    @property
    def shows_sensors(self) -> bool:
        return bool(self.report or self.faults_out)


@dataclass(frozen=True)
class ComparingCommand(EvalCommand):
    """`eval` where it trains. It then takes readings as `train` does, and may compare several ways to cut them."""

    window: tuple[str, ...] = option((), "The length of a window, or several, like 10min,1h.", "DURATIONS", commas=True)
    bag: tuple[str, ...] = option((), "The length of a bag, or several, like 8h,1d.", "DURATIONS", commas=True)
    windowing: WindowOptions = group(WindowOptions, without=("window", "bag"))
    logs: Logs = group(Logs)
    reader: ReadOptions = group(ReadOptions)
    cluster: Cluster = group(Cluster)


@dataclass(frozen=True)
class CrossValidateCommand(ComparingCommand):
    """`eval` with `--method`, or on readings."""

    plan: ComparisonPlan = group(ComparisonPlan)


@dataclass(frozen=True)
class BacktestCommand(ComparingCommand):
    """`eval` with `--backtest`."""

    schedule: Schedule = group(Schedule)
    plan: ComparisonPlan = group(ComparisonPlan, without=("folds", "split", "label_frequency"))
    scoring: ScoreOptions = group(ScoreOptions, only=("sensitivity", "min_length"))
