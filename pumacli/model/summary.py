"""A model in a few rows, for a terminal and a notebook alike."""

from typing import TYPE_CHECKING

from pumacli.core.text import as_text

if TYPE_CHECKING:
    from pumacli.model.model import Model


def summary_rows(model: "Model") -> dict[str, str]:
    """Returns the rows by their headings, without the empty ones."""
    record, recipe = model.training, model.recipe
    thresholds = {} if model.detector.bags_only else {record.unit: model.instance.threshold}
    thresholds["bag"] = model.bag.threshold
    monitors = list(record.details.get("monitors", {}).items())
    rows = {
        "method": f"{record.method}{', preset paper' if record.preset else ''}, seed {record.seed}",
        "settings": " ".join(f"{name}={as_text(value)}" for name, value in record.settings.items()),
        "weights": ", ".join(f"{name} {weight:.0%}" for name, weight in record.details.get("weights", {}).items()),
        "watches": "; ".join(f"{words} {weight:.0%}" for words, weight in monitors[:3]),
        "trained on": f"{record.instances:,} {record.unit}s in {record.bags:,} bags, {record.flagged_bags:,} flagged",
        "period": record.period,
        "reads": f"raw readings or bag tables; {recipe.grid_text()}" if recipe else "bag tables only",
        "sensors": ", ".join(recipe.sensors) if recipe else None,
        "features": f"{len(model.features):,}",
        "machines": ", ".join(model.machines),
        "against peers": ", ".join(model.peers),
        "off when": recipe.off if recipe else None,
        "tolerances": ", ".join(record.options.tolerance),
        "limits": "; ".join(record.options.limit),
        "prior": f"{record.prior:.3g} of {record.unit}s ({record.prior_source}), {record.bag_prior:.3g} of bags",
        "thresholds": ", ".join(f"{level} {value:.4g}" for level, value in thresholds.items()),
        "written by": f"puad {record.puad}" + (f", format {model.format}" if model.format else ""),
    }
    return {heading: text for heading, text in rows.items() if text}
