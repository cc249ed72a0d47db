"""Windows of sensors that wrap at 360 degrees."""

import pandas as pd
import pytest

import pumacli


def bagged(name, readings, **options):
    time = pd.date_range("2025-03-18", periods=len(readings), freq="5min")
    return pumacli.bag(pd.DataFrame({"time": time, name: readings}), "10min", "20min", **options)


@pytest.mark.parametrize(
    ("name", "readings", "options", "means"),
    [
        ("wind direction", [358, 4, 352, 2, 170, 190], {}, [1, 357, 180]),
        ("yaw", [178, -174, -2, 4], {}, [-178, 1]),
        ("vane", [358, 4, 170, 190], {"angles": "va*"}, [1, 180]),
        ("vane", [358, 4, 170, 190], {}, [181, 180]),
        ("wind direction", [358, 4, 170, 190], {"angles": "none"}, [181, 180]),
        ("wind direction", [358, 4, 500, 700], {}, [181, 600]),
    ],
)
def test_the_mean_across_north(name, readings, options, means):
    assert list(bagged(name, readings, **options)[f"{name}__mean"]) == pytest.approx(means)


def test_the_spread_across_north_is_small():
    window = bagged("heading", [358, 4]).iloc[0]
    assert window["heading__max"] - window["heading__min"] == 6 and window["heading__std"] < 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"angles": "yaw*"}, "--angles"),
        ({"counters": "meter"}, "--counters"),
        ({"angles": "vane", "counters": "v*"}, "both name"),
    ],
)
def test_names_that_do_not_fit_are_refused(options, words):
    with pytest.raises(pumacli.PuadError, match=words):
        bagged("vane", [358, 4], **options)
