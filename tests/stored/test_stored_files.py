"""What users have stored must open in every later release. The files in data/v1 are never written again."""

import json
import lzma
import shutil
import struct
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, DATA, GRID, puad, pump_readings, refusal, says, unpacked, write

import pumacli
from pumacli.core.stored.archive import pack, unpack
from pumacli.model.file import from_bytes, to_bytes
from pumacli.model.scaling import Scaling
from pumacli.model.schema import MODEL, PARTS, parts
from pumacli.scoring import state_file
from pumacli.scoring.state_file import STATE
from pumacli.training.options import TrainOptions
from pumacli.windows import recipe_format

V1 = DATA / "v1"
MODELS = sorted(V1.glob("*.puad"))


def assert_same_scores(scores, path, without=()):
    expected = pd.read_csv(path).drop(columns=list(without))
    pd.testing.assert_frame_equal(scores[list(expected)], expected, rtol=1e-6, check_dtype=False)


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.stem)
def test_a_stored_model_gives_the_same_scores(model):
    assert_same_scores(puad("score", model, CLEAN).frame, model.with_suffix(".scores.csv"))
    assert puad("info", model, "--json").json["format"] == 1


V2 = DATA / "v2"


@pytest.mark.parametrize("model", ["auto", "novelty", "marked", "grouped"])
def test_a_model_of_format_2_gives_the_same_scores(model):
    for source in ("readings.csv", "bags.csv"):
        scores = puad("score", V2 / f"{model}.puad", V2 / source).frame
        assert_same_scores(scores, V2 / f"{model}.scores.csv", without=["alert_id"])


def test_a_state_of_format_2_goes_on_with_its_open_alerts():
    write("state", (V2 / "auto.state").read_bytes())
    alerts = puad(
        "score", V2 / "auto.puad", V2 / "readings.csv", "--state", "state", "--flush", "--level", "alert"
    ).frame
    stored = pd.read_csv(V2 / "auto.alerts.csv")
    assert set(zip(alerts["id"], alerts["kind"], strict=True)) == set(zip(stored["id"], stored["kind"], strict=True))


def test_the_fixtures_cover_every_part_of_the_format():
    models = [pumacli.load_model(path) for path in DATA.glob("v*/*.puad")]
    models += [from_bytes(lzma.decompress(path.read_bytes()), "") for path in DATA.glob("v*/*/*.puad.xz")]
    headers = "".join(json.dumps(unpack(to_bytes(model), "", MODEL).header) for model in models)
    assert [part for part in parts() if f'"part": "{part}"' not in headers] == []


def test_info_shows_the_format_of_the_file():
    pumacli.save_model(pumacli.load_model(V1 / "auto.puad"), "saved.puad")
    assert (
        "format 1" in puad("info", V1 / "auto.puad").out and f"format {MODEL.number}" in puad("info", "saved.puad").out
    )
    assert_same_scores(puad("score", "saved.puad", CLEAN).frame, V1 / "auto.scores.csv")


def test_a_model_can_gain_a_field(monkeypatch):
    @dataclass(frozen=True)
    class Grown(Scaling):
        note: str = ""

    def upgrade(header):
        header["model"]["fields"]["scaling"]["fields"]["note"] = "upgraded"

    monkeypatch.setitem(PARTS, "scaling", Grown)
    assert "wrong fields" in refusal("score", V1 / "auto.puad", CLEAN)
    monkeypatch.setattr(MODEL, "upgrades", [*MODEL.upgrades, upgrade])
    assert_same_scores(puad("score", V1 / "auto.puad", CLEAN).frame, V1 / "auto.scores.csv")
    pumacli.save_model(pumacli.load_model(V1 / "auto.puad"), "saved.puad")
    saved = pumacli.load_model("saved.puad")
    assert (saved.format, saved.scaling.note) == (len(MODEL.upgrades) + 1, "upgraded")


def test_a_state_can_gain_a_field(monkeypatch):
    @dataclass
    class Grown(state_file.State):
        runs: int = 0

    monkeypatch.setattr(state_file, "State", Grown)
    monkeypatch.setattr(STATE, "upgrades", [*STATE.upgrades, lambda content: content["header"].update(runs=7)])
    state = state_file.load_state(V1 / "first_half.state")
    assert len(state.machines[""].windows) == 8 and state.runs == 7
    test_a_stored_state_goes_on("first_half", "auto")
    assert unpack(Path("state").read_bytes(), "", STATE).format == len(STATE.upgrades) + 1


@pytest.mark.parametrize("name", ["bags.csv", "bags.parquet"])
def test_a_bag_table_can_gain_a_field(name, monkeypatch):
    @dataclass(frozen=True)
    class Grown(recipe_format.Recipe):
        note: str = ""

    monkeypatch.setattr(recipe_format, "Recipe", Grown)
    assert "damaged recipe" in refusal("train", V1 / name, "-o", "new.puad")
    upgrades = [*recipe_format.RECIPE.upgrades, lambda stored: stored.update(note="")]
    monkeypatch.setattr(recipe_format.RECIPE, "upgrades", upgrades)
    test_a_stored_bag_table_scores_and_trains(name)


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored.pop("peers"),
        lambda stored: stored.update(extra=1),
        lambda stored: stored.update(window=0),
        lambda stored: stored.update(history=0),
        lambda stored: stored.update(bag="1d"),
        lambda stored: stored.update(reader=[]),
    ],
)
def test_a_damaged_recipe_is_refused(damage):
    stored = json.loads(recipe_format.recipe_to_json(pumacli.load_model(V1 / "auto.puad").recipe))
    damage(stored)
    with pytest.raises(pumacli.PuadError, match="damaged recipe"):
        recipe_format.recipe_from_json(json.dumps(stored), "bags.csv")


def test_a_recipe_makes_the_statistics_and_history_that_it_stores():
    model = pumacli.load_model(V1 / "auto.puad")
    assert (model.recipe.history, len(model.recipe.statistics)) == (6, 10)
    shorter = replace(model, recipe=replace(model.recipe, history=2))
    pumacli.save_model(shorter, "shorter.puad")
    assert list(puad("score", "shorter.puad", CLEAN).frame["status"]).count("warmup") == 1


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


def test_a_state_that_a_killed_run_of_format_1_left_cuts_no_file_and_says_what_may_repeat():
    state = unpack((V1 / "first_half.state").read_bytes(), "", STATE)
    state.header["undo"] = [[str(Path("s.csv").resolve()), None, 0]]
    write("state", pack("state", state))
    before = puad("score", V1 / "auto.puad", CLEAN).out
    score = "score", V1 / "auto.puad", CLEAN, "--state", "state", "--append", "-o", write("s.csv", before)
    assert "s.csv" in puad(*score, "-q").err and Path("s.csv").read_text("utf-8").startswith(before)
    assert puad(*score, "-q", "--flush").err == "" and len(pd.read_csv("s.csv")) == 12 + 4


def test_an_update_knows_that_a_model_of_format_2_had_a_log():
    """That format only counted the flags."""
    shutil.copy(V2 / "auto.puad", "m.puad")
    said = puad("train", V2 / "readings.csv", "--update", "-o", "m.puad").err
    assert "flagged periods" in said and "--events" in said
    assert Path("m.puad").read_bytes() == (V2 / "auto.puad").read_bytes()


def repacked(change, version=1):
    """A file with a valid checksum, and so beyond the reach of that check."""
    archive = unpack((V1 / "rf.puad").read_bytes(), "", MODEL)
    arrays = {name: array.copy() for name, array in archive.arrays.items()}
    change(archive.header["model"]["fields"], {name.rpartition(".")[2]: array for name, array in arrays.items()})
    return pack("model", replace(archive, format=version, arrays=arrays))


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
        (lambda good: repacked(lambda *_: None, version=99), "newer puad"),
        (lambda good: repacked(lambda model, _: model["training"]["record"].pop("verdict")), "verdict"),
        (lambda good: repacked(lambda model, _: model["bag"]["fields"].pop("slope")), "wrong fields"),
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
    current = f'""format"":{recipe_format.RECIPE.number}'
    write("bags.csv", puad("bag", CLEAN, *GRID).out.replace(current, '""format"":99'))
    assert "newer puad" in refusal("train", "bags.csv", "-o", "m.puad")


def with_array(path, change):
    def changed(header, arrays):
        name = reduce(dict.get, path.split("."), header["machines"][""])
        arrays[name] = change(arrays[name])

    return changed


@pytest.mark.parametrize(
    "change",
    [
        lambda header, _: header.update(zone=5),
        lambda header, _: header.update(zone="Mars/Olympus"),
        lambda header, _: header.update(machines=7),
        lambda header, _: header["machines"][""]["recent"].update(newest="today"),
        lambda header, _: header["machines"][""]["alerts"]["alerts"][0].pop("end"),
        lambda header, arrays: arrays.pop(header["machines"][""]["written"]),
        with_array("windows.stats", lambda array: array[:, :2]),
        with_array("windows.label", lambda array: array[1:]),
        with_array("windows.start", lambda array: array * 1.0),
        with_array("windows.start", lambda array: array[::-1]),
    ],
)
def test_a_state_with_a_valid_checksum_over_wrong_content_is_refused(change):
    score = "score", V1 / "auto.puad", "r.csv", "--state", "state", "--threshold", 0
    write("r.csv", pump_readings(33))
    puad(*score)
    archive = unpack(Path("state").read_bytes(), "", STATE)
    change(archive.header, archive.arrays)
    write("state", pack("state", archive))
    write("r.csv", pump_readings(60))
    assert says(refusal(*score), "state", "not a valid", "backup")


def test_the_settings_that_an_old_model_hands_to_its_update_are_known():
    pytest.importorskip("torch")
    record = pumacli.load_model(unpacked(DATA / "v3" / "pump" / "vae-pu-occ.table.puad")).training
    assert TrainOptions(record.method, settings=record.settings).method_settings().cycles == record.settings["cycles"]
