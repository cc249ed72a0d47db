"""What all views build on: each machine's sensors on one scale, and what the other sensors imply of each."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import bottleneck
import numpy as np

from pumacli.core import scratch
from pumacli.core.clock.durations import DAY
from pumacli.core.errors import require
from pumacli.core.numeric import centre_and_spread
from pumacli.core.table import as_slice
from pumacli.expected.series import Series, TrainingRows
from pumacli.expected.views.calendar import SAME_HOUR_WINDOWS, Calendar, fit_calendar
from pumacli.expected.views.loads import Load, fit_loads
from pumacli.expected.views.modes import Modes, fit_modes
from pumacli.expected.views.norms import Norm, fit_norm
from pumacli.expected.views.regression import (
    MOST_ROWS,
    MOST_SENSORS_WITH_CURVES,
    GroupedRegression,
    PeerReliance,
    Regression,
    Terms,
    fit_regression,
    fit_terms,
)
from pumacli.expected.views.signals import Signals, Sources, sources_of
from pumacli.windows import trailing

RECORD_BAGS = 4  # the most for which a record load counts. Else it is a day, since the night after is high too
OWN_SCALE = 0.7  # machines whose levels lie further apart than this, in their own spreads, get their own scales
CONSTANT_SCALE = 0.01  # of its value: the spread of a sensor that never moved
LEAST_RESIDUAL = 1e-3  # the least spread, as a share of the sensor's own


@dataclass(frozen=True)
class Basis:
    """The scales and the regression that all views share.

    `bag` counts windows. `scale` is the norm of the sensors' levels, and `residual` of the regression's residuals.
    Unless it `knows_machines`, each is judged as one that training never saw.
    """

    sources: Sources
    machines: list[str]
    bag: int
    max_silence: np.ndarray
    scale: Norm
    calendar: Calendar | None
    terms: Terms
    regression: Regression | GroupedRegression
    residual: Norm
    knows_machines: bool
    loads: list[Load] = field(default_factory=list)
    modes: Modes | None = None

    def __post_init__(self) -> None:
        shape = (len(self.machines) + 1, len(self.sources.sensors))
        require(self.scale.centre.shape == self.residual.centre.shape == shape, "each machine has its norms")
        require(self.bag > 0, "a bag has windows")

    @property
    def history(self) -> int:
        """How many windows before a row its residual may depend on."""
        looks_back = [*self.terms.lags, *(load.history for load in self.loads)]
        return max(looks_back, default=0) + 3 * int(self.max_silence.max()) + 4

    @cached_property
    def peer_reliance(self) -> PeerReliance:
        return PeerReliance.of(self.sources, self.terms)

    def observe(self, signals: Signals, machine: str) -> "Observed":
        """Returns one machine's levels and residuals."""
        row = self.machines.index(machine) if self.knows_machines and machine in self.machines else -1
        levels = self.scale.standardised(signals.level, row)
        regressors = _whole_terms(*_regressors(self.terms, self.calendar, self.max_silence, levels, signals))
        return self.explain(signals, row, levels, self.regression.expected(regressors), np.zeros(len(levels), bool))

    def explain(
        self, signals: Signals, row: int, levels: np.ndarray, expected: np.ndarray, is_masked: np.ndarray
    ) -> "Observed":
        """Returns the windows with their residuals. The regression `expected` those levels, without masked sensors."""
        explaining = np.where(is_masked[:, None], np.nan, levels)
        residuals = self.terms.residuals(levels, expected, explaining)
        for load in self.loads:
            left = load.unexplained(levels - expected, explaining, signals.position)
            residuals = np.where(np.abs(left) < np.abs(residuals), left, residuals)
        self.peer_reliance.blank(residuals, levels)
        masked = np.flatnonzero(is_masked).tolist()
        centre, inflation = self.terms.masking_effect(masked, self.residual.centre[row], self.residual.spread[row])
        residuals = (residuals - centre[:, None]) / inflation[:, None]
        return Observed(self, row, signals, levels, residuals, inflation[:, None]).with_mode_residuals(is_masked)


@dataclass(frozen=True)
class Observed:
    """One machine's windows in time order. `row` is the machine's in every `Norm`.

    `levels` and `residuals` are (sensors, windows) on the basis's scale, which `unit` turns into the sensors' own.
    The residuals are divided by their `inflation`: above 1 where a masked sensor would have explained them,
    and below 1 where a mode knows them more exactly than the regression.
    A residual below a sensor's `slack`, in its own units, counts as 0.
    """

    basis: Basis
    row: int
    signals: Signals
    levels: np.ndarray
    residuals: np.ndarray
    inflation: np.ndarray
    slack: dict[str, float] = field(default_factory=dict)

    def take(self, windows: slice) -> "Observed":
        levels, residuals = self.levels[:, windows], self.residuals[:, windows]
        inflation = np.broadcast_to(self.inflation, self.levels.shape)[:, windows]
        signals = self.signals.take(windows)
        return replace(self, signals=signals, levels=levels, residuals=residuals, inflation=inflation)

    @cached_property
    def _regressors(self) -> np.ndarray:
        basis = self.basis
        return _whole_terms(*_regressors(basis.terms, basis.calendar, basis.max_silence, self.levels, self.signals))

    def masking(self, sensors: Collection[str], windows: slice) -> "Observed":
        """Returns some windows, in which these sensors still get residuals, but explain no others."""
        basis, per_sensor = self.basis, self.basis.terms.per_sensor
        is_masked = np.array([sensor in sensors for sensor in basis.sources.sensors])
        is_masked_angle = np.array([angle in sensors for angle in basis.sources.angles], dtype=bool)
        is_masked_term = np.concatenate([is_masked.repeat(per_sensor), is_masked_angle.repeat(2)])
        is_masked_term = np.pad(is_masked_term, (0, len(self._regressors) - len(is_masked_term)))  # the calendar's
        regressors = np.where(is_masked_term[:, None], np.nan, self._regressors[:, windows])
        expected = basis.regression.masking(is_masked_term, per_sensor).expected(regressors)
        return basis.explain(self.signals.take(windows), self.row, self.levels[:, windows], expected, is_masked)

    @property
    def states(self) -> np.ndarray:
        """(2, sensors, windows): the levels and the swings, by which a mode is known. An angle has no part in that."""
        states = np.array([self.held(self.levels), self.signals.swing / self.unit])
        states[:, np.isin(self.basis.sources.sensors, self.basis.sources.angles)] = 0
        return states

    def with_mode_residuals(self, is_masked: np.ndarray) -> "Observed":
        """Returns a copy with a mode's residuals wherever one applies. Masked sensors take no part in choosing it."""
        if not (self.basis.modes and self.is_known):
            return self
        level, spread = self.basis.modes.expected(np.where(is_masked[:, None], np.nan, self.states))
        has_no_mode = np.isnan(level)
        inflation = np.where(has_no_mode, self.inflation, spread / self.residual_spread)
        residuals = np.where(has_no_mode, self.residuals, (self.levels - level) / inflation)
        return replace(self, residuals=residuals, inflation=inflation)

    @property
    def is_known(self) -> bool:
        """Whether training saw the machine."""
        return self.row >= 0

    @property
    def unit(self) -> np.ndarray:
        return self.basis.scale.spread[self.row, :, None]

    @property
    def residual_spread(self) -> np.ndarray:
        return self.basis.residual.spread[self.row, :, None]

    def without_load(self, z_scores: np.ndarray, spread: np.ndarray, is_movement: bool) -> np.ndarray:
        """Returns the z-scores of a view that ignores other sensors, less what a load explains.

        `spread` is in the sensors' own units.
        """
        for load in self.basis.loads:
            z_scores = load.without_load(
                z_scores, spread / self.unit, self.held(self.levels), self.signals.position, is_movement
            )
        return z_scores

    def held(self, values: np.ndarray) -> np.ndarray:
        """Returns the values with a slow sensor's last one standing in until its next."""
        return trailing.held(values, self.signals.position, self.basis.max_silence)


@dataclass(frozen=True)
class TrainingWindows:
    """What a view is fitted on: each machine's windows, with out-of-fold residuals.

    `rows` has each machine's rows of the series, and `normal` those of them that show what is usual.
    `levels` are those of all machines, (sensors, the series' rows).
    """

    series: Series
    training: TrainingRows
    basis: Basis
    machines: list[Observed]
    rows: list[np.ndarray]
    normal: list[np.ndarray]
    levels: np.ndarray

    def joined(self, values_of: Callable[[Observed], np.ndarray]) -> np.ndarray:
        """Returns each machine's (sensors, windows), joined to one (sensors, the series' rows)."""
        return self.join(map(values_of, self.machines))

    def join(self, parts: Iterable[np.ndarray]) -> np.ndarray:
        return _joined(self.rows, parts)

    def split(self, whole: np.ndarray) -> Iterator[np.ndarray]:
        return (whole[:, as_slice(rows)] for rows in self.rows)

    def norm(self, values_of: Callable[[Observed], np.ndarray], least: np.ndarray | float) -> Norm:
        """Fits a norm to these values in the normal rows. `least` is the smallest spread."""
        return fit_norm(self.joined(values_of), self.normal, least)


def _joined(machine_rows: list[np.ndarray], parts: Iterable[np.ndarray]) -> np.ndarray:
    whole, count = np.empty(0), sum(map(len, machine_rows))
    for rows, part in zip(machine_rows, scratch.in_turn(parts), strict=True):
        if len(rows) == count and isinstance(as_slice(rows), slice):
            return part
        whole = whole if whole.size else np.empty((len(part), count), dtype=part.dtype)
        whole[:, as_slice(rows)] = part
    return whole


def _kept(machines: Iterable[Signals]) -> list[Signals]:
    """Collects the machines' signals, in a scratch file if they are large."""
    arrays = ((f"{i}.{name}", array) for i, one in enumerate(machines) for name, array in vars(one).items())
    kept, each = list(scratch.kept(arrays).values()), len(fields(Signals))
    return [Signals(*kept[first : first + each]) for first in range(0, len(kept), each)]


def _regressors(
    terms: Terms, calendar: Calendar | None, max_silence: np.ndarray, levels: np.ndarray, signals: Signals
) -> tuple[np.ndarray, np.ndarray]:
    """Returns (terms, windows), and a mask of those that are incomplete.

    Each sensor's terms come first, then the angles' and the calendar's.
    """
    held = trailing.held(levels, signals.position, max_silence)
    others = [signals.directions, calendar.regressors(signals.start)] if calendar else [signals.directions]
    return terms(held, signals.position, np.vstack(others)), terms.incomplete(held, signals.position)


def _whole_terms(regressors: np.ndarray, incomplete: np.ndarray) -> np.ndarray:
    """Returns the regressors with NaN for the incomplete ones. Overwrites them, to save a copy."""
    np.copyto(regressors[: len(incomplete)], np.nan, where=incomplete)
    return regressors


def fit_basis(series: Series, training: TrainingRows) -> TrainingWindows:
    """Fits the basis, and returns it with each machine's out-of-fold residuals."""
    sources = sources_of(series)
    calendar, machines = fit_calendar(series), dict(series.table.machines())
    bag, rows = trailing.time_scale(series.bag), list(machines.values())
    normal = [own[training.ordinary[own]] if training.ordinary[own].any() else own for own in rows]
    max_silence = np.zeros(len(sources.sensors), dtype=np.int64)
    if series.preprocessor:
        max_silence = series.preprocessor.max_silence_of(sources.sensors)
    longest = SAME_HOUR_WINDOWS + 32 * bag
    signals = _kept(sources.read(series.table.take(own), longest, max_silence) for own in rows)

    scale = _fit_scale(_joined(rows, (one.level for one in signals)), normal)
    knows_machines = not series.timeline.has_turnover
    norm_rows = [row if knows_machines else -1 for row in range(len(rows))]
    levels = _joined(rows, (scale.standardised(one.level, row) for row, one in zip(norm_rows, signals, strict=True)))
    by_machine = [levels[:, as_slice(own)] for own in rows]
    terms = fit_terms(levels[:, np.concatenate(normal)])
    memory = int(np.clip(DAY // series.window, 1, RECORD_BAGS * bag))
    loads = fit_loads(levels[:, np.concatenate(normal)], sources.sensors, series.context, memory)

    def regressors() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return (_regressors(terms, calendar, max_silence, *own) for own in zip(by_machine, signals, strict=True))

    regression, expected = _cross_fit(training, terms, rows, regressors)
    residuals = _joined(rows, map(terms.residuals, by_machine, expected, by_machine))
    PeerReliance.of(sources, terms).blank(residuals, levels)
    residual = fit_norm(residuals, normal, LEAST_RESIDUAL)
    residual.spread[-1] = np.hypot(residual.spread[-1], steady_offset(series, sources, scale, bag))

    basis = Basis(
        sources, list(machines), bag, max_silence, scale, calendar, terms, regression, residual, knows_machines, loads
    )
    observed, no_inflation = [], np.ones((len(levels), 1))
    for i, (row, own) in enumerate(zip(norm_rows, rows, strict=True)):
        centred = residual.centred(residuals[:, as_slice(own)], row)
        observed.append(Observed(basis, row, signals[i], by_machine[i], centred, no_inflation))
    return TrainingWindows(series, training, basis, observed, rows, normal, levels)


def with_modes(past: TrainingWindows) -> TrainingWindows:
    """Returns the past with whatever operating modes it shows. Machines that come and go have none."""
    if not past.basis.knows_machines or not 1 < len(past.levels) <= MOST_SENSORS_WITH_CURVES:
        return past
    states = np.array([past.join(planes) for planes in zip(*(one.states for one in past.machines), strict=True)])
    modes = fit_modes(states, past.series.eighths(past.training.ordinary), past.basis.residual.typical_spread)
    basis, none_masked = replace(past.basis, modes=modes), np.zeros(len(past.levels), dtype=bool)
    machines = [replace(one, basis=basis).with_mode_residuals(none_masked) for one in past.machines]
    return replace(past, basis=basis, machines=machines)


def steady_offset(series: Series, sources: Sources, scale: Norm, bag: int) -> np.ndarray:
    """Returns the spread to add for a new machine, whose steady sensors may lie as far out as the known machines' do.

    It is widened, since such an offset does not average out as noise would.
    """
    is_steady = np.isin(sources.sensors, list(series.preprocessor.steady.unseen_slack if series.preprocessor else ()))
    return np.where(is_steady, np.sqrt(bag) * scale.centre[:-1].std(axis=0) / scale.spread[-1], 0)


def _fit_scale(levels: np.ndarray, normal: list[np.ndarray]) -> Norm:
    """Returns the norm of the levels. Machines share a scale where they can, so that the fleet can judge a new one."""
    usual = levels.take(np.concatenate(normal), axis=1)
    centre, spread = np.nan_to_num(centre_and_spread(usual))
    spread = np.fmax(spread, 0.3 * bottleneck.nanstd(usual, axis=1))
    spread = np.where(spread > 1e-12 * np.abs(centre), spread, CONSTANT_SCALE * np.maximum(np.abs(centre), 1))
    own = fit_norm(levels, normal, least=0.05 * spread, widened=False)
    differ = own.centre[:-1].std(axis=0) > OWN_SCALE * np.median(own.spread[:-1], axis=0)
    return Norm(np.where(differ, own.centre, centre), np.where(differ, own.spread, spread), own.cold_spread)


def _cross_fit(
    training: TrainingRows,
    terms: Terms,
    machine_rows: list[np.ndarray],
    regressors: Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]],
) -> tuple[Regression | GroupedRegression, Iterator[np.ndarray]]:
    """Returns the regression on all normal rows, and each machine's out-of-fold expected levels.

    `regressors` yields each machine's. It is called twice, since those of a whole fleet would not fit in memory.
    """
    folds = list(training.held_out())
    # With next to no data, a fold has to learn from its own rows.
    teaching = [others if (others := training.normal & ~in_fold).any() else training.normal for in_fold in folds]
    samples = [rows[:: len(rows) // MOST_ROWS + 1] for rows in map(np.flatnonzero, [*teaching, training.normal])]
    sampled = np.unique(np.concatenate(samples))
    is_sampled = np.bincount(sampled, minlength=len(training.normal)) > 0
    pool = _joined(
        [np.searchsorted(sampled, rows[is_sampled[rows]]) for rows in machine_rows],
        (own[:, is_sampled[rows]] for rows, (own, _) in zip(machine_rows, regressors(), strict=True)),
    )
    *by_fold, whole = (fit_regression(terms, pool[:, np.searchsorted(sampled, rows)]) for rows in samples)

    def out_of_fold(rows: np.ndarray, own: np.ndarray, incomplete: np.ndarray) -> np.ndarray:
        expected = np.empty((len(terms.lowest), len(rows)))
        for in_fold, regression in zip(folds, by_fold, strict=True):
            windows = np.flatnonzero(in_fold[rows])
            for some in np.array_split(windows, len(windows) // MOST_ROWS + 1):
                expected[:, some] = regression.expected(_whole_terms(own[:, some], incomplete[:, some]))
        return expected

    return whole, (out_of_fold(rows, *own) for rows, own in zip(machine_rows, regressors(), strict=True))
