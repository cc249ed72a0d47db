"""Only the most obvious positives are labelled."""

import numpy as np
import pandas as pd
import pytest
from support import QUICK, planted_bags, puad, refusal, write

import pumacli
from pumacli.model.file import to_bytes


def strands(rows=600, seed=0):
    """Two long clusters side by side. The labels are at one end of the upper one."""
    rng = np.random.default_rng(seed)
    truth, along = np.arange(rows) % 2, rng.uniform(-1, 1, rows)
    table = pd.DataFrame({"along": along, "across": truth + rng.normal(0, 0.08, rows), "truth": truth})
    return table.assign(label=truth * (along > 0.7))


def accuracy(model):
    scores = pumacli.score(model, strands(seed=1))
    return ((scores["instance_prob"] > 0.5) == scores["truth"]).mean()


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("graph-pu", {}),
        ("vae-pu-occ", {"generate": False, "tries": 1, "cycles": 8}),
        ("vae-pu-occ", QUICK["vae-pu-occ"] | {"cycles": 8}),
    ],
)
def test_the_faint_positives_are_found_too(method, settings):
    assert accuracy(pumacli.train(strands(), method, prior=0.5, device="cpu", **settings)) > 0.95


@pytest.mark.parametrize("repick", ["never", "generator"])
def test_the_published_loop_finds_most_of_them(repick):
    settings = QUICK["vae-pu-occ"] | {"repick": repick, "patience": 3, "cycles": 20}
    model = pumacli.train(strands(), "vae-pu-occ", prior=0.5, device="cpu", **settings)
    assert accuracy(model) > 0.8 and 1 <= model.training.details["cycles"] <= 20


def test_pubn_learns_from_healthy_marks():
    rng = np.random.default_rng(0)
    kind = rng.choice(["usual", "fault", "cleaning"], 600, p=[0.8, 0.1, 0.1])
    table = pd.DataFrame({"a": 6 * (kind != "usual"), "b": 3 * (kind == "cleaning")}) + rng.normal(0, 0.5, (600, 2))
    table["label"] = (kind == "fault") & (rng.random(600) < 0.5)

    def of_cleaning(table):
        model = pumacli.train(table, "pubn", prior=0.2, device="cpu", steps=100, hidden="32", rate=0.01)
        return pumacli.score(model, table)["instance_prob"][kind == "cleaning"].mean()

    assert of_cleaning(table.assign(marked_healthy=(kind == "cleaning") * 1)) < 0.7 * of_cleaning(table)


def test_a_pyod_detector_as_the_one_class_step_leaves_no_trace_of_pyod_in_the_scorer():
    model = pumacli.train(strands(), "vae-pu-occ", occ="pyod:LOF", prior=0.5, device="cpu", **QUICK["vae-pu-occ"])
    assert model.training.settings["occ"] == "pyod:lof" and b"pyod." not in to_bytes(model)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--method", "vae-pu-occ", "--occ", "pyod:LOFF"], '"LOF"'),
        (["--method", "vae-pu-occ", "--occ", "pyod:os.system"], "no detector"),
        (["--method", "vae-pu-occ", "--occ", "pyod:LSCP"], "Choose another"),
        (["--method", "vae-pu-occ", "--occ", "LOF"], "pyod:NAME"),
        (["--method", "pyod:KNN"], "puad eval --method pyod:KNN"),
    ],
)
def test_a_wrong_use_of_pyod_is_explained(options, words):
    assert words in refusal("train", write("t.csv", planted_bags()), "-o", "m.puad", *options, status=2)


def test_a_preset_without_published_settings_says_so():
    said = puad("train", write("t.csv", planted_bags()), "-o", "m.puad", "--method", "lsdd", "--preset", "paper").err
    assert "No published settings" in said and pumacli.load_model("m.puad").bag.scale is None
