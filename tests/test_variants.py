"""The benchmark by which ideas are judged."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, log_of, plant, with_fault
from support import write

from benchmarks import variants
from benchmarks.parts import PARTS


def test_sets_of_one_source_count_as_one():
    apart = pd.DataFrame({"AP": [0.1, 0.2, 0.6]}, index=["boiler", "cobot", "handpumps"])
    assert variants.standard_error(apart)["AP"] == pytest.approx(apart["AP"].sem())
    # The mean is 0.3. The servers' differences from it add up to -0.3, and the boiler's is 0.3.
    servers = apart.set_axis(["server_1-6", "server_2-7", "boiler"])
    assert variants.standard_error(servers)["AP"] == pytest.approx(np.sqrt(2 * 0.18) / 3)
    assert np.isnan(variants.standard_error(servers[:2])["AP"])


@pytest.mark.parametrize("part", PARTS)
def test_each_part_names_code_that_exists(part):
    with variants.applied(part):
        pass


def test_a_variant_is_measured_against_the_same_code_without_it(capsys):
    days, frame = (2, 5, 8, 9), plant(10, first=0)
    for day in days:
        frame = with_fault(frame, "bearing", day, 4, 8)
    Path("data/plant/pump").mkdir(parents=True)
    frame.to_parquet("data/plant/pump/readings.parquet")
    write("data/plant/pump/events.csv", log_of(days, 4))
    write("data/plant/pump/task.json", json.dumps({"window": GRID[0], "bag": GRID[1], "split": str(at(7))}))
    blind = "pumacli.expected.views.views.LARGEST=0"
    words = ["data", blind, "--against", "checkout", "--shares", "0", "--cache", "cache"]
    variants.main(words)
    printed = capsys.readouterr().out
    [results] = Path("cache").glob("*/*.jsonl")
    before, after = (json.loads(line)["figures"]["Brier skill"] for line in results.read_text().splitlines())
    assert before != after and f"{after:.3f} {after - before:+.3f}" in printed
    assert len(list(Path("cache/bags").rglob("*.parquet"))) == 1
    variants.main(words)
    assert capsys.readouterr().out == printed and len(results.read_text().splitlines()) == 2
