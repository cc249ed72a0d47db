"""How a model did on flagged episodes that it had not seen, in figures and in plain words."""

from typing import Any

import numpy as np

from pumacli.errors import counted

ONE_IN_TWENTY = 1.64  # standard errors that chance exceeds so rarely
NOTICEABLE = 0.01


def episode_ranks(bag_scores: np.ndarray, episode: np.ndarray) -> np.ndarray:
    """For each episode, the share of unflagged bags that its bags outscore, on average. Chance gives 0.5."""
    unflagged, flagged = np.sort(bag_scores[episode < 0]), episode >= 0
    beaten = (
        sum(np.searchsorted(unflagged, bag_scores[flagged], side) for side in ("left", "right")) / 2 / len(unflagged)
    )
    _, which, sizes = np.unique(episode[flagged], return_inverse=True, return_counts=True)
    return np.bincount(which, beaten) / sizes


def judge(
    bag_scores: np.ndarray, alerted: np.ndarray, episode: np.ndarray, unaided: np.ndarray | None
) -> dict[str, Any]:
    """Each argument has an entry for each held-out bag."""
    if not (episode >= 0).any():
        return {"episodes": 0}
    ranks = episode_ranks(bag_scores, episode)
    return {
        "episodes": len(ranks),
        "found": len(np.unique(episode[alerted & (episode >= 0)])),
        "rank": float(ranks.mean()),
        "rank_without_flags": None if unaided is None else float(episode_ranks(unaided, episode).mean()),
        "beats_chance": bool(ranks.mean() > 0.5 + ONE_IN_TWENTY * np.sqrt(1 / 12 / len(ranks))),
    }


def sentences(verdict: dict[str, Any]) -> list[str]:
    rate = f"alerting on {verdict['alert_share']:.1%} of {verdict['unit']}s"
    if verdict["alerts_per_week"] is not None:
        rate += f" (about {verdict['alerts_per_week']:,.1f} alerts a week for each machine)"
    if not verdict["episodes"]:
        return [f"No flagged episode was held out, so the model is untested. On held-out data it was {rate}."]
    lines = [f"Held out, it found {verdict['found']} of {counted(verdict['episodes'], 'flagged episode')}, {rate}."]
    rank, unaided = verdict["rank"], verdict["rank_without_flags"]
    ranked = f"flagged bags outranked {rank:.0%} of the others"
    if unaided is None:
        lines.append(f"The {ranked}; chance gives 50%.")
    else:
        effect = (
            "helped"
            if rank > unaided + NOTICEABLE
            else "did not help"
            if rank < unaided - NOTICEABLE
            else "changed little"
        )
        lines.append(f"The flags {effect}: {ranked}, against {unaided:.0%} without learning from them.")
    return lines


def warning(verdict: dict[str, Any]) -> str | None:
    if verdict["episodes"] and not verdict["beats_chance"]:
        return (
            "on held-out flags this model is no better than chance. Check that the log's times are right, "
            "that these sensors can show those faults, and try --lead or a longer --bag."
        )
    return None
