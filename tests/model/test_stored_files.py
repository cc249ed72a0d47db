"""What users have stored must open in every later release. The files in data/v1 are never written again."""

import json
import struct
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, DATA, GRID, puad, refusal, write

import pumacli
from pumacli.model import archive
from pumacli.model.file import PARTS, to_bytes

V1 = DATA / "v1"
MODELS = sorted(V1.glob("*.puad"))


def assert_same_scores(scores, path):
    expected = pd.read_csv(path)
    pd.testing.assert_frame_equal(scores[list(expected)], expected, rtol=1e-6, check_dtype=False)


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.stem)
def test_a_stored_model_gives_the_same_scores(model):
    assert_same_scores(puad("score", model, CLEAN).frame, model.with_suffix(".scores.csv"))
    assert puad("info", model, "--json").json["format"] == 1


def test_the_fixtures_cover_every_part_of_the_format():
    headers = "".join(json.dumps(archive.unpack(path.read_bytes(), path, "model", 1, "")[0]) for path in MODELS)
    assert [part for part in PARTS if f'"part": "{part}"' not in headers] == []
    stored = [entry.name for part in PARTS.values() for entry in fields(part) if entry.metadata.get("stored", True)]
    assert [name for name in stored if f'"{name}": ' not in headers] == []


@pytest.mark.parametrize("name", ["bags.csv", "bags.parquet"])
def test_a_stored_bag_table_scores_and_trains(name):
    assert_same_scores(puad("score", V1 / "auto.puad", V1 / name).frame, V1 / "auto.scores.csv")
    puad("train", V1 / name, "-o", "new.puad")
    assert len(puad("score", "new.puad", CLEAN).frame) == 12


@pytest.mark.parametrize(("state", "model"), [("first_half", "auto"), ("novelty", "novelty")])
def test_a_stored_state_goes_on(state, model):
    write("state", (V1 / f"{state}.state").read_bytes())
    rest = puad("score", V1 / f"{model}.puad", CLEAN, "--state", "state", "--flush").frame
    expected = pd.read_csv(V1 / f"{model}.scores.csv")[8:]
    assert list(rest["start"]) == list(expected["start"])
    np.testing.assert_allclose(rest[["instance_prob", "bag_prob"]], expected[["instance_prob", "bag_prob"]], rtol=1e-6)


def repacked(change, version=1):
    """A file with a valid checksum, and so beyond the reach of that check."""
    header, arrays = archive.unpack((V1 / "rf.puad").read_bytes(), "", "model", 1, "")
    arrays = {name: array.copy() for name, array in arrays.items()}
    change(header["model"]["fields"], {name.rpartition(".")[2]: array for name, array in arrays.items()})
    return archive.pack("model", version, header, arrays)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda good: b"", "empty"),
        (lambda good: good[:200], "cut short"),
        (lambda good: good[:-8], "cut short"),
        (lambda good: good[:-1] + bytes([good[-1] ^ 1]), "checksum"),
        (lambda good: good.replace(b'\\"seed\\":0', b'\\"seed\\":1'), "checksum"),
        (lambda good: struct.pack("<Q", 2**60) + good[8:], "cut short"),
        (lambda good: b"cos\nsystem\n(S'touch ran'\ntR.", "not a puad model"),
        (lambda good: (V1 / "first_half.state").read_bytes(), "state file"),
        (lambda good: repacked(lambda *_: None, version=2), "newer puad"),
        (lambda good: repacked(lambda _, arrays: arrays["children"].fill(0)), "follows its parent"),
        (lambda good: repacked(lambda _, arrays: arrays["feature"].fill(999)), "not a valid model"),
        (lambda good: repacked(lambda _, arrays: arrays["value"].fill(np.nan)), "not finite"),
        (lambda good: repacked(lambda model, _: model["detector"].update(part="os.system")), "lacks"),
    ],
)
def test_a_bad_model_file_is_refused(damage, words):
    error = refusal("score", write("bad.puad", damage((V1 / "rf.puad").read_bytes())), CLEAN, "-o", "out.csv")
    assert words in error and len(error.splitlines()) == 1
    assert [path.name for path in Path().iterdir()] == ["bad.puad"]


def test_a_model_holding_nan_is_never_written():
    model = pumacli.load_model(V1 / "rf.puad")
    with pytest.raises(pumacli.PuadError, match="no model was written"):
        to_bytes(replace(model, scaling=replace(model.scaling, centre=model.scaling.centre * np.nan)))


def test_a_bag_table_from_a_newer_release_is_refused():
    write("bags.csv", puad("bag", CLEAN, *GRID).out.replace('""format"":1', '""format"":2'))
    assert "newer puad" in refusal("train", "bags.csv", "-o", "m.puad")
