"""What `train` promises beyond fitting: calibration, thresholds, the verdict, fleets, and its refusals."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import (
    CLEAN,
    GRID,
    QUICK,
    SAMPLE,
    planted_bags,
    puad,
    pump_readings,
    refusal,
    scores_of,
    write,
)

import pumacli
from pumacli.training.core import fit_model
from pumacli.training.dataset import Dataset
from pumacli.training.options import TrainOptions


def quick(method):
    return ["--method", method, *(f"--set={name}={value}" for name, value in QUICK.get(method, {}).items())]


def test_without_flags_auto_is_novelty_and_says_so():
    write("t.csv", planted_bags().assign(label=0))
    assert "trains as novelty" in puad("train", "t.csv", "-o", "auto.puad").err
    puad("train", "t.csv", "-o", "novelty.puad", "--method", "novelty")
    assert puad("score", "auto.puad", "t.csv").out == puad("score", "novelty.puad", "t.csv").out
    puad("train", "t.csv", "-o", "other.puad", "--seed", "1")
    assert Path("auto.puad").read_bytes() != Path("other.puad").read_bytes()


@pytest.mark.parametrize("method", ["novelty", "auto"])
def test_a_sensor_that_never_moved_and_five_against_five_thousand_sigma(method):
    model = pumacli.train(planted_bags().assign(valve=50.0), method)
    rows = pd.DataFrame({"a": 0.0, "b": 0.0, "c": [0, 5, 50, 5000, 0], "d": 0.0, "valve": [50, 50, 50, 50, 50.5]})
    scores = pumacli.score(model, rows)
    assert scores["instance_prob"][:4].diff().min() > 0 and scores["instance_prob"].max() < 1
    assert list(scores["alert"][[0, 3, 4]]) == [0, 1, 1]


@pytest.mark.parametrize("method", ["auto", "puma", "rf"])
def test_probabilities_and_threshold_hold_on_new_data(method):
    model = pumacli.train(planted_bags(400), method, prior=0.075, **QUICK.get(method, {}))
    scores = pumacli.score(model, planted_bags(600, seed=1))
    assert scores["instance_prob"].mean() == pytest.approx(0.075, abs=0.02)
    assert scores["alert"].mean() == pytest.approx(0.075, abs=0.025)
    assert ((scores["instance_prob"] - scores["truth"]) ** 2).mean() < 0.5 * scores["truth"].var()
    assert scores["bag_prob"].mean() == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize("method", ["auto", "puma"])
def test_one_bad_window_in_a_bag_of_144_is_found(method):
    model = pumacli.train(planted_bags(50, sizes=(144, 145)), method, **QUICK.get(method, {}))
    bags = pumacli.score(model, planted_bags(30, sizes=(144, 145), seed=1), level="bag")
    assert roc_auc_score(bags["truth"], bags["bag_prob"]) > 0.9
    assert bags["bag_alert"][bags["truth"] == 1].mean() > 0.5


def test_alerts_per_week_holds_on_new_data():
    past, later = (pump_readings(26 * 1008, step="10min", seed=seed) for seed in (0, 1))
    model = pumacli.train(pumacli.bag(past, "1h", "1d"), alerts_per_week=3)
    assert len(pumacli.score(model, later, level="alert")) / 26 == pytest.approx(3, rel=0.4)


def test_the_core_on_arrays_gives_the_model_of_the_table():
    table = planted_bags()
    flagged = table.groupby("bag")["label"].max().to_numpy() > 0
    data = Dataset.from_arrays(table[list("abcd")].to_numpy(), list("abcd"), np.arange(0, 641, 4), flagged)
    of_arrays = fit_model(data, TrainOptions(method="rf")).model
    pd.testing.assert_frame_equal(pumacli.score(of_arrays, table), pumacli.score(pumacli.train(table, "rf"), table))


def test_the_verdict(pump_model):
    facts = puad("info", pump_model, "--json").json
    assert facts["method"] == "auto" and facts["verdict"]["found"] > facts["verdict"]["episodes"] / 2
    text = puad("info", pump_model).out
    assert "flagged episodes" in text and "alerts a week" in text and "The flags" in text and "chance" not in text


def test_meaningless_flags_get_a_warning():
    table = planted_bags(300)
    write("t.csv", table.assign(label=(table["bag"] % 7 == 5).astype(int)))
    assert "no better than chance" in puad("train", "t.csv", "-o", "m.puad", "--quiet").err


def machine(name, level, seed, faults=()):
    """A fault is too faint to stand out by itself: only a flag can teach it."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((4800, 8))
    truth = np.isin(np.arange(4800) // 12, faults)
    x[truth, 0] += 1.1
    sensors = {f"s{i}": level * (10 + x[:, i]) for i in range(8)}
    return pd.DataFrame(
        {"time": pd.date_range("2025-01-01", periods=4800, freq="5min"), "pump": name, **sensors, "broken": truth}
    )


def test_a_flag_on_one_machine_teaches_the_others():
    past = pd.concat([machine("A", 1, 0, range(10, 400, 25)), machine("B", 50, 1)])
    later = machine("B", 50, 2, range(5, 400, 20))
    auc = {}
    for name, flags in {"flagged": past["broken"], "not": False}.items():
        table = pumacli.bag(
            past.assign(flag=flags), "20min", "1h", entity="pump", label_column="flag", truth_column="broken"
        )
        scores = pumacli.score(model := pumacli.train(table), later)
        auc[name] = roc_auc_score(scores["truth"], scores["instance_prob"])
        assert scores["alert"].mean() < 0.15
    assert auc["flagged"] > auc["not"] + 0.1

    pumacli.save_model(model, "fleet.puad")
    stranger = machine("C", 25, 3)
    stranger.loc[3000:3007, "s1"] += 5000
    run = puad("score", "fleet.puad", write("c.csv", stranger), "--quiet")
    assert '"C" not seen in training' in run.err and run.frame["alert"].mean() < 0.15 and run.frame["alert"][750] == 1


@pytest.mark.parametrize("occ", ["ecod", "a3", "ocsvm"])
def test_hidden_positives_are_the_missed_faults(occ):
    table = planted_bags(200).drop(columns="bag")
    table["label"] = table["truth"] * (table["a"] > 7)  # only the obvious ones
    write("t.csv", table)
    puad(
        "train",
        "t.csv",
        "-o",
        "m.puad",
        *quick("vae-pu-occ"),
        "--occ",
        occ,
        "--prior",
        0.075,
        "--hidden-positives",
        "h.csv",
    )
    found = pd.read_csv("h.csv")
    rows = table.iloc[found["row"] - 1]
    assert found["instance_prob"].is_monotonic_decreasing and not rows["label"].any()
    assert rows["truth"].mean() > 0.7 and rows["truth"].sum() > 0.7 * (table["truth"] - table["label"]).sum()


@pytest.mark.parametrize(
    "flags",
    [
        ["--method", "puma", "--preset", "paper", "--set", "epochs=30"],
        *(
            ["--method", "puma", "--set", "steps=60", "--set", change]
            for change in ("pooling=max", "negatives=2", "trim=0.05")
        ),
        ["--method", "vae-pu-occ", "--preset", "paper", "--set", "schedule=2,2,1,1,1,1", "--set", "cycles=2"],
        [*quick("vae-pu-occ"), "--set", "repick=generator"],
    ],
    ids=" ".join,
)
def test_presets_and_settings_are_used_and_stored(flags):
    run = puad("train", write("t.csv", planted_bags()), "-o", "m.puad", *flags)
    facts, (name, value) = puad("info", "m.puad", "--json").json, flags[-1].split("=")
    assert str(facts["settings"][name]).removesuffix(".0") == value
    assert f"Prior: {facts['prior']:.3g} (estimated)" in run.err and "Training on the" in run.err
    assert (pumacli.load_model("m.puad").instance.scale is None) == (
        facts["preset"] == "paper" or "vae" in facts["method"]
    )


@pytest.mark.parametrize(
    ("change", "flags", "words", "status"),
    [
        (lambda t: t.drop(columns="label"), [], "puad bag", 1),
        (lambda t: t.assign(label=1), [], "all 160 bags are flagged", 1),
        (lambda t: t.assign(label=t["label"] * 2), [], "neither 0 nor 1", 1),
        (lambda t: t[["bag", "label"]], [], "no numeric feature", 1),
        (lambda t: t[:2], [], "too few", 1),
        (lambda t: t, ["--prior", "0.001"], "impossible", 1),
        (lambda t: t, ["--prior", "1.5"], "impossible", 1),
        (lambda t: t, ["--alerts-per-week", "2"], "no weeks", 1),
        (lambda t: t.assign(label=(t["bag"] == 0) * 1), quick("vae-pu"), "at least 3 labelled rows", 1),
        (lambda t: t, [*quick("vae-pu"), "--set", "rate=1e30"], "diverged", 1),
        (lambda t: t, [*quick("puma"), "--set", "rate=1e30"], "diverged", 1),
        (lambda t: t, ["--method", "pumma"], '"puma"', 2),
        (lambda t: t, ["--method", "puma", "--set", "pooling=median"], "noisy-or", 2),
        (lambda t: t, ["--method", "puma", "--set", "epoch=3"], '"epochs"', 2),
        (lambda t: t, ["--preset", "paper"], "no paper", 2),
    ],
)
def test_refusals_write_no_model(change, flags, words, status):
    assert words in refusal("train", write("t.csv", change(planted_bags())), "-o", "m.puad", *flags, status=status)
    assert not Path("m.puad").exists()


def test_tables_from_different_grids_are_refused(pump_bags):
    puad("bag", SAMPLE / "week.csv", "--window", "1h", "--bag", "4h", "-o", "other.csv")
    assert "bagged differently" in refusal("train", pump_bags, "other.csv", "-o", "m.puad")


def test_no_log_at_all():
    puad("bag", CLEAN, *GRID, "-o", "bags.csv")
    assert "without labels" in puad("train", "bags.csv", "-o", "m.puad").err
    assert "--events" in refusal("train", "bags.csv", "-o", "m.puad", "--method", "puma")


def test_a_fault_ten_times_stronger_than_the_one_flagged():
    frame = pump_readings(3000)
    frame.loc[frame.index % 300 >= 295, "flow"] -= 40
    puad(
        "bag",
        write("past.csv", frame.assign(flag=frame.index == 297)),
        *GRID,
        "--label-column",
        "flag",
        "-o",
        "bags.csv",
    )
    puad("train", "bags.csv", "-o", "m.puad")
    later = pump_readings(120, seed=1)
    later.loc[40:44, "flow"] -= 40
    later.loc[100:104, "flow"] -= 400
    probability = scores_of("m.puad", later)["instance_prob"]
    assert probability.between(0, 1).all() and probability[20] > probability[8] > probability[:8].max()
    puad("train", "bags.csv", "-o", "paper.puad", "--method", "puma", "--preset", "paper", "--set", "epochs=5")
    assert (
        "sit at 0 or 1" in puad("score", "paper.puad", write("far.csv", later.assign(flow=later["flow"] * 9)), "-q").err
    )


def test_shares_may_be_percentages_and_count_without_times():
    def trained_with(*flags):
        run = puad("train", write("t.csv", planted_bags()), "--method", "ecod", "-o", "m.puad", *flags)
        return run.err, pumacli.load_model("m.puad").training

    (said, half), (_, whole) = trained_with("--logged-share", "50%"), trained_with("--logged-share", "1")
    assert "mark 50% of them" in said and half.options.logged_share == 0.5 and half.bag_prior > whole.bag_prior
    assert trained_with("--prior", "5 %")[1].prior == 0.05
    assert "like 0.3 or 30%" in refusal("train", "t.csv", "-o", "m.puad", "--logged-share", "half", status=2)


@pytest.mark.parametrize("footer", ["Total,,", "(600 rows)"])
@pytest.mark.parametrize("has_index", [False, True])
def test_tables_that_were_joined_with_cat_read_as_their_files_do(has_index, footer):
    texts = [planted_bags(seed=seed).to_csv(index=has_index) for seed in (0, 1)]  # both count rows and bags from 0
    files = [write(f"{number}.csv", text) for number, text in enumerate(texts)]
    joined = write("joined.csv", "\n".join(texts) + footer + "\n")
    of_files, of_joined = (pumacli.score(pumacli.train(table, "ecod"), table) for table in (files, joined))
    pd.testing.assert_frame_equal(of_joined, of_files)


def test_tables_from_different_grids_are_refused_when_joined_with_cat():
    texts = [puad("bag", SAMPLE / "week.csv", "--window", window, "--bag", "8h").out for window in ("10min", "30min")]
    assert "bagged differently" in refusal("train", write("joined.csv", "".join(texts)), "-o", "m.puad")
