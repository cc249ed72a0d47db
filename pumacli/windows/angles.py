"""Window statistics for sensors that wrap at 360 degrees: 358 and 4 have a mean of 1, not 181.

Such a sensor is tallied twice, once turned by half a circle, and each window takes the tally that does not wrap.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pumacli.io.readings.chunks import Chunk

FULL_TURN = 360
TURNED = "\1"  # ends the name of the second series, as no sensor's name can


def with_turned(chunk: Chunk, is_angle: Callable[[str], bool]) -> Chunk:
    """Returns the chunk with a second series for each angle, which wraps half a circle further on."""
    angles = [i for i, sensor in enumerate(chunk.sensors) if is_angle(sensor)]
    if not angles:
        return chunk
    degrees = chunk.values[angles]
    # From 0..360 this gives -180..180, and the other way round.
    turned = np.where(degrees >= 180, degrees - 360, np.where(degrees < 0, degrees + 360, degrees))
    names = (chunk.sensors[i] + TURNED for i in angles)
    return replace(chunk, sensors=(*chunk.sensors, *names), values=np.vstack([chunk.values, turned]))


def unwrapped(stats: np.ndarray, turned: np.ndarray) -> np.ndarray:
    """Returns each window's (mean, std, min, max) from whichever of an angle's two series does not wrap there.

    Across north, `min` falls below 0 or `max` passes 360.
    """
    (_, std, low, high), (turned_mean, turned_std, _, _) = stats, turned
    wraps = (high - low > 180) & (turned_std < std)
    whole_turns = (turned_mean - np.where(low < 0, -180, 0)) // 360 * 360
    return np.where(wraps, turned - whole_turns * np.array([[1], [0], [1], [1]]), stats)


def shortest_turn(degrees: np.ndarray) -> np.ndarray:
    return (degrees + FULL_TURN / 2) % FULL_TURN - FULL_TURN / 2
