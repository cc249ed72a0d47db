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
    assert "yes: loose bolt" in (FAN / "report.html").read_text()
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
    assert (FAN / "marks.csv").read_text().splitlines()[1:] == [
        f"007,{alert['start']},{alert['end']},{alert['id']},yes,"
    ]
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
