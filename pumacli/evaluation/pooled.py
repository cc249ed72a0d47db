"""A method's incidents counted over all its folds, and the one figure that ranks it."""

from pumacli.evaluation.ledger import Ledger
from pumacli.evaluation.metrics import ratio
from pumacli.evaluation.records import Pooled


def pool(folds: list[Ledger], has_truth: bool) -> Pooled:
    """Counts are summed before any ratio is taken, since a fold may have no fault."""
    matches = [fold.matches for fold in folds]
    faults = sum(len(one.delays) for one in matches)
    caught = sum(one.caught for one in matches)
    false_alarms = sum(one.false_alarms for one in matches)
    alerts = sum(len(one.false) for one in matches)
    healthy = sum(fold.scored.weeks @ ~fold.in_fault for fold in folds)
    quiet = sum(fold.scored.weeks @ (~fold.in_fault & ~fold.in_alert) for fold in folds)
    quiet_share = ratio(quiet, healthy)
    discount = 1.0 if quiet_share is None else quiet_share

    score: float | None
    if not caught:
        score = 0.0 if faults else None
    elif has_truth:
        recall = caught / faults
        precision = caught / (caught + false_alarms) * discount
        score = 2 * precision * recall / (precision + recall)
    else:
        # One long alert that meets several flags is worth no more than one alert for each.
        score = caught / faults * caught / max(alerts, caught) * discount
    return Pooled(
        score=score, faults=faults, caught=caught, false_alarms=false_alarms, alerts=alerts, quiet_share=quiet_share
    )
