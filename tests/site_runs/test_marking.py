import re

import numpy as np
import pandas as pd
import pytest
from plants import TRAINING_DAYS, with_fault
from sites import FAN, PUMP, fan, pump, run, shaking_fan, standing, write_site
from support import puad, refusal, says, write

import pumacli

SITE = ("--config", "site.toml")


@pytest.fixture
def alerts(site):
    """The fan's two, which have ended."""
    write("fan/2.csv", with_fault(shaking_fan(days=4, hours=3), "flow", TRAINING_DAYS + 2.5, 3, 30))
    write("pump/2.csv", pump(4))
    run()
    return pd.read_csv(FAN / "alerts.csv")[-2:].reset_index(drop=True)


def marks(folder=FAN):
    return pd.read_csv(folder / "marks.csv", keep_default_na=False)


def test_marks_add_up_and_the_next_update_learns_from_them(alerts):
    puad("mark", alerts["id"][0], "no", *SITE)
    puad("mark", alerts["id"][1], "no", "--remark", '=rinse, "weekly"', *SITE)
    puad("mark", alerts["id"][0], "Yes", "--remark", "loose bolt", *SITE)
    assert marks()[["start", "end", "id"]].equals(alerts[["start", "end", "id"]])
    assert list(zip(marks()["fault"], marks()["remark"], strict=True)) == [
        ("yes", "loose bolt"),
        ("no", '\'=rinse, "weekly"'),
    ]
    run("fan", "--update")
    assert '"word":"yes","remark":"loose bolt"' in (FAN / "report.html").read_text("utf-8")
    verdict = pumacli.load_model(FAN / "model.puad").training.verdict
    assert (verdict.confirmed, verdict.dismissed) == (1, 1)


@pytest.mark.parametrize("saved", [{}, {"sep": ";", "date_format": "%d.%m.%Y %H:%M", "decimal": ","}])
def test_a_download_finds_its_asset_and_joins_the_marks(alerts, saved):
    puad("mark", alerts["id"][0], "yes", "--remark", "loose bolt", *SITE)
    download = alerts[["start", "end", "peak_prob", "kind", "id"]].assign(fault=["yes", "no"], remark=["", "rinse"])
    download = download.astype({"start": "datetime64[s]", "end": "datetime64[s]"})
    write("marks.csv", download.to_csv(index=False, **saved), "utf-8-sig")
    assert says(puad("mark", "marks.csv", *SITE).err, "fan", "marks.csv", "2 answers", 1)
    assert list(marks()["remark"]) == ["loose bolt", "rinse"] and list(marks()["end"]) == list(alerts["end"])
    assert not (PUMP / "marks.csv").exists()
    puad("mark", alerts["id"][1], "yes", *SITE)
    assert "0 of them new" in puad("mark", "marks.csv", *SITE).err and list(marks()["fault"]) == ["yes", "yes"]


def shaking(day, *steps):
    """Delivers the next day, on which the fan shakes by the sum of these, and gives its notices."""
    frame = fan(1, TRAINING_DAYS + day)
    write(f"pump/{day + 2}.csv", pump(1, TRAINING_DAYS + day))
    write(f"fan/{day + 2}.csv", frame.assign(shake=frame["shake"] + sum(steps)))
    return [line for line in run("-q").err.splitlines() if "fan: alert since" in line]


def shown_answers():
    """In status, on the site's page, and in the report."""
    pages = (path.read_text("utf-8") for path in (FAN.parent / "index.html", FAN / "report.html"))
    on_pages = ("".join(re.findall(r'data-title="Answer">(\w*)', page)) for page in pages)
    return {standing().query("sensor == 'shake'")["answer"].astype(object).fillna("").item(), *on_pages}


def test_an_answer_shows_at_once_and_a_no_lapses_when_the_fault_has_doubled(site):
    assert len(shaking(0, 2)) == 1 and shown_answers() == {""}
    puad("status", *SITE, "--fail-on-alert", status=3)
    puad("mark", first := standing()["id"].iloc[0], "no", *SITE)
    assert shown_answers() == {"no"} and "Nothing needs a look" in (FAN.parent / "index.html").read_text("utf-8")
    puad("status", *SITE, "--fail-on-alert")
    assert not shaking(1, 2, 1) and shown_answers() == {"no"}
    assert len(shaking(2, 2, 6)) == 1 and shown_answers() == {""}
    for answer in ("no", "yes"):
        puad("mark", first, answer, *SITE)
        assert shown_answers() == {answer}


def test_a_finding_that_joins_a_dismissed_alert_is_told_and_has_no_answer(site):
    write("fan/2.csv", shaking_fan())
    run("fan", status=(0, 4))
    puad("mark", first := standing(status=(0, 4))["id"].iloc[0], "no", "--snooze", "7d", *SITE)
    day = fan(1, TRAINING_DAYS + 1)
    write("fan/3.csv", day.assign(shake=day["shake"] + 3, flow=day["flow"] + np.arange(len(day)) / 2))
    assert says(run("fan", "-q", status=(0, 4)).err, first, "flow high")
    rows = standing(status=(0, 4)).query("id == @first").fillna({"answer": ""})
    assert dict(zip(rows["sensor"], rows["answer"], strict=True)) == {"flow": "", "shake": "snoozed"}


def test_a_snoozed_finding_is_told_once_the_snooze_is_over_and_teaches_nothing(site):
    shaking(0, 2)
    puad("mark", standing()["id"].iloc[0], "--snooze", "60h", *SITE)
    assert shown_answers() == {"snoozed"} and not (FAN / "marks.csv").exists()
    assert not shaking(1, 8) and not shaking(2, 8) and shown_answers() == {"snoozed"}
    assert len(shaking(3, 8)) == 1 and shown_answers() == {""} and not shaking(4, 8)


def test_a_snooze_holds_back_no_limit_and_can_be_ended(site):
    write_site(fan='limit = "shake>9"')
    shaking(0, 2)
    puad("mark", first := standing()["id"].iloc[0], "--snooze", "7d", *SITE)
    assert ["shake>9 crossed" in notice for notice in shaking(1, 8)] == [True]
    puad("mark", first, "--snooze", "0", *SITE)
    assert ["shake high" in notice for notice in shaking(2, 8)] == [True]
    assert "duration" in refusal("mark", first, "--snooze", "a week", *SITE, status=2)


def test_an_open_alert_with_an_id_that_two_assets_share(site):
    write("fan/2.csv", shaking_fan())
    write("pump/2.csv", with_fault(pump(1), "vibration", TRAINING_DAYS + 0.5, 100, 3))
    run()
    [alert_id] = set(standing()["id"])
    assert '"pump", "fan". Say which with --asset' in refusal("mark", alert_id, "yes", *SITE, status=2)
    assert "The alert goes on" in puad("mark", alert_id, "yes", "--asset", "pump", *SITE).err
    assert list(marks(PUMP)["id"]) == [alert_id] and not (FAN / "marks.csv").exists()


def test_a_fleet_in_a_zone():
    def fleet(frames):
        return pd.concat([frame.assign(unit=name) for name, frame in zip(["007", "B"], frames, strict=True)])

    write("site.toml", '[assets.fan]\ninput = "fan"\nwindow = "30min"\nbag = "4h"\nentity = "unit"\ntz = "Asia/Tokyo"')
    write("fan/1.csv", fleet([fan(TRAINING_DAYS, 0, seed) for seed in (3, 4)]))
    run()
    write("fan/2.csv", fleet([shaking_fan(days=2, hours=3), fan(2, seed=5)]))
    assert "alert on 007 since 2025-02-17 12:00:00+09:00" in run().err
    alert = pd.read_csv(FAN / "alerts.csv", dtype=str).iloc[-1]
    for answer in ("no", "yes"):
        puad("mark", alert["id"], answer, *SITE)
    [line] = (FAN / "marks.csv").read_text("utf-8").splitlines()[1:]
    assert line.startswith(f"007,{alert['start']},{alert['end']},{alert['id']},yes,,")
    run("--update")
    assert pumacli.load_model(FAN / "model.puad").training.verdict.confirmed == 1


def test_refusals(alerts):
    assert 'has the id "nothing"' in refusal("mark", "nothing", "yes", *SITE)
    assert "yes or no" in refusal("mark", alerts["id"][0], "maybe", *SITE, status=2)
    assert "yes or no" in refusal("mark", alerts["id"][0], *SITE, status=2)
    assert "--config" in refusal("mark", alerts["id"][0], "yes", status=2)
    write("own.csv", alerts[["start", "end"]].assign(fault="yes"))
    assert "--asset" in refusal("mark", "own.csv", *SITE, status=2)
    write("blank.csv", alerts[["start", "end", "peak_prob", "id"]].assign(fault=""))
    assert "holds no answer" in refusal("mark", "blank.csv", *SITE)
    assert "lacks the columns" in refusal("mark", "fan/1.csv", *SITE)
    write_site(fan='entty = "unit"')
    assert "entty" in refusal("mark", alerts["id"][0], "yes", *SITE)
    assert not (FAN / "marks.csv").exists()


def test_of_two_answers_the_one_that_was_given_later_holds(alerts):
    def download(name, word, marked):
        return write(name, alerts[["start", "end", "id"]][:1].assign(fault=word, marked=marked))

    puad("mark", download("newer.csv", "no", "2125-06-02T08:00:00.000Z"), *SITE)
    older = puad("mark", download("older.csv", "yes", "2025-06-01T08:00:00.000Z"), *SITE)
    assert says(older.err, alerts["id"][0], "keeps its no") and list(marks()["fault"]) == ["no"]
    puad("mark", alerts["id"][0], "yes", "--remark", "loose bolt", *SITE)
    puad("mark", "older.csv", *SITE)
    assert marks()[["fault", "remark"]].to_numpy().tolist() == [["yes", "loose bolt"]]
