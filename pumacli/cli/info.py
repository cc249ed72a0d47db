"""`puad info`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

from pumacli.cli.parameters import Json, argument
from pumacli.cli.shell import show, show_json
from pumacli.commands.config import Config
from pumacli.core.errors import UsageError
from pumacli.core.text import aligned, fitted, terminal_width
from pumacli.model.summary import summary_rows
from pumacli.scoring.options import SENSITIVITIES

if TYPE_CHECKING:
    from pumacli.model.model import Model


def run(*, model: Annotated[str | None, argument("MODEL")] = None, config: Config, as_json: Json = False) -> None:
    """Show a model's training and verdict, or a site's scorecards.

    Without a MODEL, --config names a site.
    """
    if model is not None:
        _show_model(model, as_json)
    elif config.path:
        _show_scorecards(config, as_json)
    else:
        raise UsageError("Missing argument: name a model, or a site with --config.")


def _show_scorecards(config: Config, as_json: bool) -> None:
    import msgspec

    from pumacli.site.assets import Site
    from pumacli.site.ledger import present_scorecard
    from pumacli.site.scorecards import scorecards

    cards = scorecards(Site.of(config), present_scorecard)
    if as_json:
        show_json(msgspec.to_builtins(cards))
    elif rows := [card.cells() for card in cards]:
        show(fitted([list(rows[0]), *(list(row.values()) for row in rows)], terminal_width(sys.stdout)))


def _show_model(model: str, as_json: bool) -> None:
    import msgspec

    from pumacli.model.file import load_model
    from pumacli.windows.recipe_format import recipe_to_json

    loaded = load_model(model)
    record, recipe = loaded.training, loaded.recipe
    words = record.verdict.sentences()
    if warning := record.verdict.warning():
        words.append(f"Warning: {warning}")
    thresholds = {
        "instance": None if loaded.detector.bags_only else loaded.instance.threshold,
        "bag": loaded.bag.threshold,
    }
    if as_json:
        facts = {"format": loaded.format, **msgspec.to_builtins(record), "thresholds": thresholds}
        del facts["marks"], facts["standing"], facts["data_id"]
        facts |= {"machines": loaded.machines, "features": loaded.features}
        facts["verdict"] = msgspec.structs.asdict(record.verdict) | facts["verdict"] | {"text": " ".join(words)}
        show_json(facts | {"recipe": recipe and json.loads(recipe_to_json(recipe))})
        return
    show([*aligned(list(summary_rows(loaded).items())), "", *words, *_sensitivity_lines(loaded)])


def _sensitivity_lines(model: "Model") -> list[str]:
    """What `score --sensitivity` trades, as measured on held-out data."""
    verdict = model.training.verdict
    if not verdict.sensitivities:
        return []
    level = model.bag if model.detector.bags_only else model.instance
    rows = [("sensitivity", "threshold", "flagged episodes found", f"{verdict.unit}s alerting", "alerts a week")]
    for name in SENSITIVITIES:
        point = verdict.sensitivities[name]
        found = f"{point.found} of {verdict.episodes}" if verdict.episodes else "-"
        rate = "-" if point.alerts_per_week is None else f"{point.alerts_per_week:,.2f}"
        rows.append((name, f"{level.at(name):.4g}", found, f"{point.alert_share:.1%}", rate))
    return ["", *aligned(rows)]
