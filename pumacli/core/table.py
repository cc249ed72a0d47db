"""Bag tables and scores in memory: NumPy columns by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from pumacli.core import scratch
from pumacli.core.bags import offsets_of

RECIPE_KEY = b"puad.recipe"
STATUSES = ("ok", "warmup", "partial", "frozen", "missing_sensor", "off", "no_data")

# No reserved column is ever a feature.
TEXT_COLUMNS = ("entity", "status", "sensors")
TIME_COLUMNS = ("start", "end")
HEALTHY = "marked_healthy"  # plain "healthy" may be a feature
ASKED = "was_asked"  # 1 in the bags that an alert or a question put to a person, and that no fault log flags
MARKS = (HEALTHY, ASKED)  # a table has them only if it was given answers
COUNT_COLUMNS = ("label", "truth", *MARKS, "readings", "alert", "bag_alert", "windows", "row")
RESERVED = (*TEXT_COLUMNS, *TIME_COLUMNS, *COUNT_COLUMNS, "bag", "instance_prob", "bag_prob")

# Begins the name of a column with what a machine's peers read, as no sensor's name can. That is no feature either.
PEERS = "\2"

# Text in scores and in lists of alerts alone. In any other table these names are free for features.
SCORE_TEXT_COLUMNS = ("alert_id", "reason")
ALERT_TEXT_COLUMNS = ("reason", "id", "severity", "ended", "kind", "similar")


@dataclass(frozen=True)
class Table:
    """Columns by name. Times are `datetime64[us]`, in UTC if there is a `zone`.

    Text has dtype object, and missing numbers are NaN.
    """

    columns: dict[str, np.ndarray]
    zone: str | None = None
    recipe: str | None = None
    name: str = field(default="the table", compare=False)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @property
    def features(self) -> list[str]:
        numeric = (name for name, column in self.columns.items() if column.dtype.kind != "O")
        return [name for name in numeric if name not in RESERVED and not name.startswith(PEERS)]

    @property
    def peers(self) -> list[str]:
        return [name for name in self.columns if name.startswith(PEERS)]

    def has_numbers(self, name: str) -> bool:
        """Whether there is such a column, and it is not wholly empty."""
        return name in self and self[name].dtype.kind == "f" and not np.isnan(self[name]).all()

    def marked(self, name: str) -> np.ndarray:
        """A mask of the rows with a 1 in this column, if there is such a column."""
        return self[name] > 0 if name in self else np.zeros(len(self), dtype=bool)

    def instants(self, name: str) -> np.ndarray:
        return self.columns[name].view(np.int64)

    def take(self, rows: np.ndarray | slice) -> "Table":
        columns = ((name, column[rows]) for name, column in self.columns.items())
        return replace(self, columns=dict(columns) if isinstance(rows, slice) else scratch.kept(columns))

    def highest_first(self, name: str) -> "Table":
        """Returns the rows from the highest value of this column down. Ties keep their order."""
        return self.take(np.argsort(-self[name], kind="stable"))

    def spans(self, firsts: np.ndarray, lasts: np.ndarray) -> "Table":
        """Returns the `entity`, `start` and `end` of each stretch from a row of `firsts` to that of `lasts`."""
        return self.select("entity", "start").take(firsts).with_columns(end=self["end"][lasts])

    def followed_by(self, later: "Table") -> "Table":
        return concat([self, later])

    def select(self, *names: str) -> "Table":
        """Returns those of these columns that the table has, without its recipe."""
        return replace(self, columns={name: self.columns[name] for name in names if name in self}, recipe=None)

    def with_columns(self, /, **columns: np.ndarray) -> "Table":
        return replace(self, columns=self.columns | columns)

    def matrix(self, names: Sequence[str], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Returns these columns as floats, (rows, names)."""
        matrix = np.array([self.columns[name][rows] for name in names], dtype=np.float64).T
        scratch.release_pages()
        return matrix

    @property
    def entities(self) -> np.ndarray:
        """The name of each row's machine, which is empty outside a fleet."""
        return self["entity"] if "entity" in self else texts("", len(self))

    def entity_at(self, row: int) -> str:
        return self["entity"][row] if "entity" in self else ""

    def bag_starts(self) -> np.ndarray:
        """Returns the instant at which each row's bag starts, or the row itself where bags are not named by a time."""
        return self.instants("bag" if "bag" in self and self["bag"].dtype.kind == "M" else "start")

    def machines(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each machine with its row numbers, in time order where there are times."""
        order = np.argsort(self["start"], kind="stable") if "start" in self else np.arange(len(self))
        if "entity" not in self:
            yield "", order
            return
        names, codes = factorize(self["entity"])
        order = order[np.argsort(codes[order], kind="stable")]
        yield from zip(names, np.split(order, np.cumsum(np.bincount(codes))[:-1]), strict=False)

    def meeting(self, rows: np.ndarray, start: int, end: int) -> np.ndarray:
        """Returns the rows that meet this time, among one machine's `rows` in time order."""
        first = np.searchsorted(self.instants("end")[rows], start, "right")
        return rows[first : np.searchsorted(self.instants("start")[rows], end)]

    def order(self) -> np.ndarray:
        """Returns the row numbers machine by machine, and in time order."""
        return np.concatenate([rows for _, rows in self.machines()])

    @property
    def is_in_order(self) -> bool:
        """Whether its rows come machine by machine, and in time order."""
        return np.array_equal(self.order(), np.arange(len(self)))

    @classmethod
    def from_arrow(cls, arrow: Any) -> "Table":
        """Undoes `to_arrow`."""
        columns, zone = {}, None
        for name, column in zip(arrow.column_names, arrow.columns, strict=True):
            if pa.types.is_timestamp(column.type):
                columns[name], zone = as_times(column.cast(pa.int64()).to_numpy()), column.type.tz
            elif pa.types.is_string(column.type):
                columns[name] = column.fill_null("").to_numpy()
            else:
                columns[name] = column.to_numpy().astype(np.float64, copy=False)
        recipe = (arrow.schema.metadata or {}).get(RECIPE_KEY)
        return cls(columns, zone, recipe and recipe.decode())

    def to_arrow(self) -> Any:
        arrays = {}
        for name, column in self.columns.items():
            if column.dtype.kind == "M":
                arrays[name] = pa.array(column, pa.timestamp("us", self.zone))
            elif column.dtype.kind == "O":
                arrays[name] = pa.array(column, pa.string(), mask=column == "" if name == "alert_id" else None)
            else:
                array = pa.array(column, mask=np.isnan(column) if column.dtype.kind == "f" else None)
                arrays[name] = array.cast(pa.int64()) if name in COUNT_COLUMNS else array
        return pa.table(arrays, metadata={RECIPE_KEY: self.recipe} if self.recipe else None)


def factorize(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct values in order of appearance, and each entry's place among them."""
    if values.dtype.kind == "O":
        coded = pa.array(values, pa.string()).dictionary_encode()
        return coded.dictionary.to_pylist(), np.asarray(coded.indices).astype(np.int64)
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return list(distinct[order]), np.argsort(order)[codes]


def as_slice(rows: np.ndarray) -> np.ndarray | slice:
    """Row numbers as a slice where they simply count up, which spares a copy."""
    return slice(rows[0], rows[-1] + 1) if len(rows) and (rows[1:] - rows[:-1] == 1).all() else rows


def as_times(instants: np.ndarray) -> np.ndarray:
    return np.asarray(instants, dtype=np.int64).view("datetime64[us]")


def texts(value: str, rows: int) -> np.ndarray:
    return np.full(rows, value, dtype=object)


def concat(tables: Sequence[Table]) -> Table:
    """Joins tables that have the same columns, one after another."""
    if len(tables) == 1:
        return tables[0]
    columns = ((name, np.concatenate([table[name] for table in tables])) for name in tables[0].columns)
    return replace(tables[0], columns=scratch.kept(columns))


def padded(tables: Sequence[Table]) -> list[Table]:
    """Returns each table with the columns of all, in one order. What a table lacks is unknown there."""
    kinds = {name: column.dtype for table in tables for name, column in table.columns.items()}

    def column_of(table: Table, name: str) -> np.ndarray:
        if name in table:
            return table[name]
        return np.full(len(table), "" if kinds[name].hasobject else np.nan, kinds[name])

    return [replace(table, columns={name: column_of(table, name) for name in kinds}) for table in tables]


def in_bag_order(table: Table, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the `usable` rows, bag by bag and in each machine's time order; and the offsets of their bags."""
    rows = np.concatenate([rows[usable[rows]] for _, rows in table.machines()])
    codes = bag_codes(table.select("entity", "bag").take(rows)) if "bag" in table else np.arange(len(rows))
    return rows[np.argsort(codes, kind="stable")], offsets_of(np.bincount(codes))


def bag_codes(table: Table) -> np.ndarray:
    """A number for each row's bag, counting from 0 in order of appearance. Without bags, each row is its own."""
    if "bag" not in table:
        return np.arange(len(table))
    bags, codes = factorize(table["bag"])
    return factorize(factorize(table["entity"])[1] * len(bags) + codes)[1] if "entity" in table else codes
