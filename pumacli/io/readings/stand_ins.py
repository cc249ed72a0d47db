"""Numbers that loggers write in place of a reading, like -9999."""

from collections import Counter
from dataclasses import replace

import numpy as np

from pumacli.io.columns.numbers import REJECTED
from pumacli.io.readings.chunks import Chunk
from pumacli.io.readings.summary import ReadSummary

NINES = [-999999, -99999, -9999.9, -9999, -7999, -6999, -999.9, -999.25, -999, 9999, 99999, 999999]
STAND_INS = np.array([*NINES, -32768, -32767, 32767, 65535])
FAR = 4  # times as far from 0 as the sensor's readings have gone on that side
SMALLEST = np.abs(STAND_INS).min()


def without_stand_ins(chunk: Chunk, findings: ReadSummary) -> Chunk:
    """They are missing where they lie far from all that the sensor has read so far. A counter may well pass 9999."""
    values = chunk.values
    for number in np.flatnonzero((np.abs(values) >= SMALLEST / FAR).any(axis=1)):
        sensor, own = chunk.sensors[number], values[number]
        is_listed = np.isin(own, STAND_INS)
        readings = own[~is_listed & np.isfinite(own)]
        low, high = findings.ranges.get(sensor, (0.0, 0.0))
        low, high = findings.ranges[sensor] = readings.min(initial=low), readings.max(initial=high)
        if (is_stand_in := is_listed & ((own < FAR * low) | (own > FAR * high))).any():
            findings.rejected.setdefault(sensor, Counter()).update(f"{value:g}" for value in own[is_stand_in])
            values = values.copy() if values is chunk.values else values
            values[number, is_stand_in] = REJECTED
    return replace(chunk, values=values)
