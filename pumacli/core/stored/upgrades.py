"""What only older files need. Each step edits a file's parsed content in place, from one format to the next."""

import base64
import json
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np

from pumacli.core.clock.durations import DAY
from pumacli.core.clock.zones import instant_of
from pumacli.core.log import log
from pumacli.core.timeline import NEVER

ADDED_COLUMNS = ("reason", "alert_id", "id", "severity", "ended", "kind", "similar")  # since the first release


def recipe_to_2(stored: dict[str, Any]) -> None:
    own = ["mean", "std", "min", "max", "change"]
    stored["statistics"] = [*own, *(f"{name}_rel" for name in own)]
    stored["history"] = 2 * stored["bag"] // stored["window"]
    stored.update(angles=[], detects_angles=True, counters=None, remarks=[])


def recipe_to_3(stored: dict[str, Any]) -> None:
    stored["peers"] = False


def recipe_to_4(stored: dict[str, Any]) -> None:
    """Its windows took numbers like -9999 for readings, and its model must go on seeing the same."""
    stored["habits"]["keeps_stand_ins"] = True


def _part(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"part": name, "fields": fields}


def _parts(value: Any, name: str) -> Iterator[dict[str, Any]]:
    """The fields of every part of this name, at any depth."""
    if isinstance(value, dict) and value.get("part") == name:
        yield value["fields"]
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _parts(inner, name)


def model_to_2(header: dict[str, Any]) -> None:
    for scale in _parts(header, "tail_scale"):
        scale["rise"] = 2.0
    model = header["model"]["fields"]
    model["scaling"]["fields"].setdefault("examples", None)
    record = model["training"]["record"]
    record.setdefault("readings", None)
    if record["method"] == "novelty" and not record["flagged_bags"]:  # most likely it stood in for auto
        record["options"] = {"method": "auto"}
    window = json.loads(model["recipe"]["recipe"])["window"] if model["recipe"] else 0
    policy = {"bridge": window, "min_length": 0, "holding": None, "window": window, "lists_conditions": False}
    model["policy"] = {"part": "alert_policy", "fields": policy}
    model.update(routines=None, recalibrations=[], lookback=None, logged_faults=None)
    for level in (model["instance"]["fields"], model["bag"]["fields"]):
        for name, odds in (("low_sensitivity", 3), ("high_sensitivity", 1 / 3)):
            level[name] = odds * level["threshold"] / (odds * level["threshold"] + 1 - level["threshold"])


def model_to_3(header: dict[str, Any]) -> None:
    """Format 2 had one part for six fixed views, and one steady value of a sensor for all machines."""
    for routines in list(_parts(header, "routines")):
        fleet = {"value": routines["steady"], "dead_band": routines.pop("dead_band")}
        routines["steady"] = _part("steady", sensors=routines["sensors"], machines=[], **fleet)
        routines["habits"] = []
    for terms in _parts(header, "terms"):
        terms["waits"] = False
    header["model"]["fields"]["accepted"] = None
    for views in list(_parts(header, "views")):
        profile, hour = views.pop("profile"), views.pop("hour")
        jitter = {"usual": views.pop("usual_jitter"), "in_training": views.pop("jitter_level")}
        views["members"] = [
            _part("residual_view"),
            _part("recent_view", norm=views.pop("recent")),
            *([_part("hour_view", profile=profile, norm=hour)] if profile else []),
            _part("jitter_view", has_range=views.pop("has_range"), norm=views.pop("jitter"), **jitter),
            _part("swing_view", norm=views.pop("swing")),
            _part("stuck_view", limits=views.pop("flat_limits")),
        ]
        views["sources"]["fields"]["has_std"] = False
        shared = ("sources", "machines", "bag", "patience", "levels", "terms", "regression", "residual")
        calendar = profile and profile["fields"]["calendar"]
        views["basis"] = _part(
            "basis", calendar=calendar, knows_machines=True, loads=[], **{name: views.pop(name) for name in shared}
        )


def model_to_4(header: dict[str, Any]) -> None:
    """Fields take the names that they have in the code, and every model tells of sick sensors and drift as alerts."""
    new_names = {
        "model": {"lookback": "views", "routines": "preprocessor"},
        "alert_policy": {"holding": "hysteresis"},
        "tail_scale": {"levels": "rarities"},
        "routines": {"patience": "max_silence"},
        "basis": {"patience": "max_silence", "levels": "scale"},
    }
    for part, names in new_names.items():
        for fields in list(_parts(header, part)):
            fields.update({new: fields.pop(old) for old, new in names.items()})
    new_fields: dict[str, dict[str, Any]] = {
        "routines": {"dropouts": []},
        "basis": {"modes": None},
        "dismissing": {"machines": []},
    }
    for part, defaults in new_fields.items():
        for fields in _parts(header, part):
            fields.update(defaults)
    model = header["model"]["fields"]
    del model["policy"]["fields"]["lists_conditions"]
    model.update(usual_gaps=None, bounds=None, signs_of_running=None)
    record = model["training"]["record"]
    if record["period"] and not record.get("marks"):
        record["marks"] = _marks_from_counts(record)
    if record["method"] == "vae-pu-occ":  # an update would refuse the settings that it no longer has
        gone = ["occ_input", "distances", "cycle_epochs", "fresh_classifier", "neighbours", "confident"]
        if record["settings"].get("neighbours"):
            gone.append("jitter")  # so little suited only the graph
        record["settings"] = {name: value for name, value in record["settings"].items() if name not in gone}


def _marks_from_counts(record: dict[str, Any]) -> list[tuple[str, int, int, str]]:
    """Formats 1 and 2 only counted flags and healthy windows, so one mark of each kind spans all of the training."""
    first, last = (instant_of(datetime.fromisoformat(time), None) for time in record["period"].split(" to "))
    counts = {"yes": record["flagged_bags"], "healthy": record.get("healthy_windows")}
    return [("", first, last, kind) for kind, count in counts.items() if count]


def state_to_2(content: dict[str, Any]) -> None:
    """Format 1 counted signs of drift only until its next warning, so that count starts again."""
    header, arrays = content["header"], content["arrays"]
    del header["shape"][4:]  # format 1 allows further entries, which do not bind
    header["conditions"] = []
    for number, machine in enumerate(header["machines"]):
        for count in ("drift_rows", "drift_alerting", "drift_other_rate"):
            machine.pop(count, None)
        del arrays[f"{number}.drift"]
        arrays[f"{number}.recent"] = arrays[f"{number}.onset"] = np.zeros(0)
        arrays |= {f"{number}.conditions.{name}": np.zeros(0, dtype=np.int64) for name in ("count", "since", "wait")}
        machine.update(seen_until=machine["scored_until"], quiet=0, told_until=-(2**62), incidents=[])
        if episode := machine["episode"]:
            machine["quiet"] = machine["scored_until"] - episode["end"]
            episode.update(size=float(np.abs(arrays[f"{number}.episode.x"]).max()), ended="open")


def state_to_3(content: dict[str, Any]) -> None:
    """Format 2 had one alert and no findings. The alert gets those with its next window, and drift is counted anew."""
    header, arrays = content["header"], content["arrays"]
    header.update(said=header.get("said", []), judged=[], bag=DAY, limits=[])
    for number, machine in enumerate(header["machines"]):
        del arrays[f"{number}.recent"], arrays[f"{number}.onset"], machine["told_until"]
        arrays[f"{number}.far"] = np.zeros(0, dtype=np.int64)
        machine.update(findings=[], episodes=[], probability=0.0, limited={}, is_adopted=False, is_off=False)
        machine.update(drift_told=NEVER, last_alert=None, last_alert_end=NEVER)
        episode, quiet = machine.pop("episode"), machine.pop("quiet")
        if episode:
            machine["episodes"].append(episode | {"quiet": quiet, "quotes": {}, "cause": "", "together": 0})
            arrays[f"{number}.episodes.0.probabilities"] = arrays.pop(f"{number}.episode.probabilities")
            arrays[f"{number}.episodes.0.x"] = arrays.pop(f"{number}.episode.x")
        for incident in machine["incidents"]:
            incident["subjects"] = incident["standing"] = incident.pop("sensors")
            incident.update(is_open=True, crossing=None, together=0)
            del incident["quiet"]


def state_to_4(content: dict[str, Any]) -> None:
    """The header becomes the live objects, with each array named where it belongs, and one type of alert.

    A killed run of format 1 noted in the state which files it was adding to. Their rows stay, and come again.
    """
    header = content["header"]
    for path, _, _ in header.pop("undo"):
        log.warning(f"a run of puad 0.1.0 was killed while it added to {path}. Check its last rows for repeats.")
    del header["judged"]
    counted = header.pop("conditions")
    header["grid"], header["hold"], header["is_fleet"], header["sensors"] = header.pop("shape")
    header["machines"] = {
        machine["entity"]: _machine_to_4(machine, f"{number}.", content, counted)
        for number, machine in enumerate(header["machines"])
    }


def _old_id(entity: str, start: int, subject: str) -> str:
    stamp = np.datetime_as_string(np.datetime64(start, "us"), unit="s").replace("-", "").replace(":", "")
    return f"{stamp}-{zlib.crc32(repr((entity, start, subject)).encode()):08x}"


def _gap_to_4(gap: list[Any]) -> list[Any]:
    """Its weight was a tenth of the tolerances."""
    time, word, reading, expected, size, spread, weight, level, residual, *rest = (
        np.nan if one is None else one for one in gap
    )
    size, weight = np.nan_to_num([size, weight]).tolist()
    return [time, word, reading, expected, size, spread, 10 * weight, level, residual, spread, False, *rest]


def _episode_to_4(
    old: dict[str, Any], entity: str, x: np.ndarray, probabilities: np.ndarray, sensors: list[str]
) -> dict[str, Any]:
    """One without quotes had the inputs `x` of its strongest windows. A model at hand gives their `sensors`."""
    quotes = {sensor: _gap_to_4(gap) for sensor, gap in old["quotes"].items()}
    if not quotes and sensors and x.any():
        column = np.abs(x[:, : len(sensors)]).mean(axis=0).argmax()
        quotes[sensors[column]] = [old["start"], "high" if x[0, column] > 0 else "low"]
    kept = {name: old[name] for name in ("start", "end", "windows", "quiet", "ended", "announced", "together")}
    own = {"entity": entity, "kind": "fault", "id": _old_id(entity, old["start"], ""), "subjects": list(quotes)}
    return kept | own | {"quotes": quotes, "peak_prob": float(probabilities.max(initial=0))}


def _finding_to_4(old: dict[str, Any], episodes: list[dict[str, Any]]) -> dict[str, Any]:
    """Drift that was listed and not yet told is told with its next window."""
    alert = None if old["episode"] is None else episodes[old["episode"]]
    since, first, kind = old["origin"] or ((alert["start"], alert["id"], "fault") if alert else (0, "", ""))
    number, offset, word = old["reference"]
    latest = _gap_to_4(old["course"]["gaps"][-1]) if old["course"]["gaps"] else None
    told = latest and [*latest[:4], old["told"], *latest[5:7], old["level"], *latest[8:]]
    is_untold = bool(kind and not first and not alert)
    return {
        "kind": "fault",
        "subject": old["sensor"],
        "state": "active" if kind else "latent",
        "since": since,
        "rise": 2**20 * is_untold,
        "rising_since": since,
        "fall": old["back"],
        "is_back": bool(kind and old["back"] >= 1),
        "alerts": list(dict.fromkeys(filter(None, [first, alert and alert["id"]]))),
        "told_as": kind,
        "reference": [
            -1 if number else 0,
            offset,
            word if word in ("erratic", "flat") else "",
            1.0,
            1,
            1.0,
            old["is_accepted"],
        ],
        "latest": latest,
        "told": told if kind else None,
        "peak": old["lately"],
        "stood": old["age"],
        "trend": {"bags": old["course"]["means"]},
        **{name: old[name] for name in ("told_at", "age", "away_until")},
    }


def _incident_to_4(
    old: dict[str, Any], entity: str, limited: dict[str, float]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Its alert, and a finding for each subject that stands."""
    kind, start, subjects = old["kind"], old["start"], old["subjects"]
    own_id = _old_id(entity, start, "" if old.get("took_over") else " ".join([kind, *subjects]))
    alert = {
        name: old[name] for name in ("kind", "start", "end", "subjects", "windows", "peak_prob", "ended", "announced")
    }
    findings = [
        {
            "kind": kind,
            "subject": subject,
            "state": "active",
            "since": start,
            "alerts": [own_id],
            "told_as": kind,
            "told_at": start,
        }
        for subject in old["standing"]
    ]
    if kind == "limit":
        word = "low" if "<" in subjects[0].partition(" and ")[0] else "high"
        alert["quotes"] = {subjects[0]: [start, word, old["crossing"]]}
        for finding in findings:
            finding["latest"] = [old["end"], word, limited.get(subjects[0], np.nan)]
    return alert | {"entity": entity, "id": own_id, "together": old["together"]}, findings


def _machine_to_4(
    old: dict[str, Any], prefix: str, content: dict[str, Any], counted: list[list[str]]
) -> dict[str, Any]:
    def named(part: str, *names: str) -> dict[str, str]:
        return {name: f"{prefix}{part}.{name}" for name in names}

    arrays, entity = content["arrays"], old["entity"]
    alerts, listed = [], list[dict[str, Any]]()
    for i, episode in enumerate(old["episodes"]):
        x, probabilities = (arrays[name] for name in named(f"episodes.{i}", "x", "probabilities").values())
        alerts.append(_episode_to_4(episode, entity, x, probabilities, content.get("inputs", [])))
    findings = [_finding_to_4(one, alerts) for one in old["findings"]]
    for incident in old["incidents"]:
        alert, own = _incident_to_4(incident, entity, old["limited"])
        (alerts if incident["is_open"] else listed).append(alert)
        findings += own
        for sensor in incident["standing"] if incident["kind"] == "frozen" else ():  # which is set aside
            if not any((one["kind"], one["subject"]) == ("fault", sensor) for one in findings):
                findings.append({"kind": "fault", "subject": sensor, "since": 0, "state": "latent", "reference": [0]})
    # What was on its way to being told goes on from its count, and a changed logging rate is not told again.
    counts = (arrays[name] for name in named("conditions", "count", "since", "wait").values())
    for (kind, subject), count, since, wait in zip(counted, *counts, strict=True):
        if (count or wait) and not any((one["kind"], one["subject"]) == (kind, subject) for one in findings):
            state = "active" if wait and kind == "logging_rate" else "latent" if wait else "pending"
            rising = {"since": int(since), "rising_since": int(since), "rise": int(count)}
            findings.append({"kind": kind, "subject": subject, "state": state, "told_as": kind} | rising)
    told = [
        {name: one[name] for name in ("id", "kind", "subjects", "start", "end")} | {"has_row": one in listed}
        for one in (*alerts, *listed)
        if one["announced"]
    ]
    for record, episode in zip(told, (one for one in old["episodes"] if one["announced"]), strict=False):
        record["subjects"] = list(episode["quotes"])  # one that is guessed may not be what was told
    blocks = [
        named(f"pending.{i}", "times", "values", "files") | {"sensors": own} for i, own in enumerate(old["pending"])
    ]
    arrays |= {block["files"]: np.zeros_like(arrays[block["times"]]) for block in blocks}
    arrays[f"{prefix}written"] = np.array([[NEVER], [old["scored_until"]]])
    arrays[f"{prefix}changed"] = np.zeros(0, dtype=np.int64)
    kept = {name: old[name] for name in ("seen_until", "probability", "is_adopted", "is_off")}
    return {
        "windows": named("tail", "start", "readings", "stats", "excluded", "label", "truth"),
        "alerts": kept | {"findings": findings, "alerts": alerts, "watched_until": old["scored_until"]},
        "recent": {"newest": old["newest"], "since": old["scored_until"], "blocks": blocks},
        "told": told,
        **{name: f"{prefix}{name}" for name in ("written", "changed")},
        **{name: old[name] for name in ("scored_until", "bags_until")},
    }


def progress_to_4(progress: dict[str, Any]) -> None:
    """The readings of unfinished windows are handed over to the state. The exports are read once more."""
    intake = progress.pop("intake", {})
    newest = intake.get("newest", {})
    recent = {entity: {"newest": time, "since": time, "blocks": []} for entity, time in newest.items()}
    for chunk in (one for one in intake.get("unfinished", []) if one["entity"] in recent):
        times = np.frombuffer(base64.b64decode(chunk["times"]), np.int64).copy()
        values = np.frombuffer(base64.b64decode(chunk["values"])).reshape(-1, len(times)).copy()
        block = {"sensors": chunk["sensors"], "times": times, "values": values, "files": np.zeros_like(times)}
        recent[chunk["entity"]]["blocks"].append(block)
    progress |= {name: intake[name] for name in ("patterns", "zone", "not_sensors") if name in intake}
    progress.update(newest=max(newest.values(), default=NEVER), for_the_state=recent)


RECIPE_STEPS = [recipe_to_2, recipe_to_3, recipe_to_4]
MODEL_STEPS = [model_to_2, model_to_3, model_to_4]
STATE_STEPS = [state_to_2, state_to_3, state_to_4]
PROGRESS_STEPS = [lambda _: None, lambda _: None, progress_to_4]  # sites began with format 3
