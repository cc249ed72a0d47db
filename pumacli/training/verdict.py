"""How a model did on flagged episodes that it had not seen, in figures and in plain words."""

from typing import Any

import numpy as np

from pumacli.errors import counted

ONE_IN_TWENTY = 1.64  # standard errors that chance exceeds so rarely
NOTICEABLE = 0.01


def episode_ranks(bag_scores: np.ndarray, episode: np.ndarray) -> np.ndarray:
    """For each episode, the share of unflagged bags that its bags outscore, on average. Chance gives 0.5."""
    flagged = episode >= 0
    unflagged = np.sort(bag_scores[~flagged])
    below = np.searchsorted(unflagged, bag_scores[flagged], "left")
    below_or_tied = np.searchsorted(unflagged, bag_scores[flagged], "right")
    beaten = (below + below_or_tied) / 2 / len(unflagged)
    _, which, sizes = np.unique(episode[flagged], return_inverse=True, return_counts=True)
    return np.bincount(which, beaten) / sizes


def judge(
    bag_scores: np.ndarray, alerted: np.ndarray, episode: np.ndarray, unaided: np.ndarray | None
) -> dict[str, Any]:
    """Each argument has an entry for each held-out bag."""
    if not (episode >= 0).any():
        return {"episodes": 0}
    ranks = episode_ranks(bag_scores, episode)
    standard_error = np.sqrt(1 / 12 / len(ranks))  # by chance, ranks are uniform
    return {
        "episodes": len(ranks),
        "found": len(np.unique(episode[alerted & (episode >= 0)])),
        "rank": float(ranks.mean()),
        "rank_without_flags": None if unaided is None else float(episode_ranks(unaided, episode).mean()),
        "beats_chance": bool(ranks.mean() > 0.5 + ONE_IN_TWENTY * standard_error),
    }


def sentences(verdict: dict[str, Any]) -> list[str]:
    rate = f"alerting on {verdict['alert_share']:.1%} of {verdict['unit']}s"
    if verdict["alerts_per_week"] is not None:
        rate += f" (about {verdict['alerts_per_week']:,.1f} alerts a week for each machine)"
    if not verdict["episodes"]:
        return [f"No flagged episode was held out, so the model is untested. On held-out data it was {rate}."]
    found = f"Held out, it found {verdict['found']} of {counted(verdict['episodes'], 'flagged episode')}, {rate}."
    return [found, _ranking_sentence(verdict["rank"], verdict["rank_without_flags"])]


def _ranking_sentence(rank: float, unaided: float | None) -> str:
    ranked = f"flagged bags outranked {rank:.0%} of the others"
    if unaided is None:
        return f"The {ranked}; chance gives 50%."
    if rank > unaided + NOTICEABLE:
        effect = "helped"
    elif rank < unaided - NOTICEABLE:
        effect = "did not help"
    else:
        effect = "changed little"
    return f"The flags {effect}: {ranked}, against {unaided:.0%} without learning from them."


def warning(verdict: dict[str, Any]) -> str | None:
    if verdict["episodes"] and not verdict["beats_chance"]:
        return (
            "on held-out flags this model is no better than chance. "
            "Check that the log's times are right, that these sensors can show those faults, "
            "and try --lead or a longer --bag."
        )
    return None
