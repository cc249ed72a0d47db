"""How a model did on flagged episodes that it had not seen."""

import numpy as np
from msgspec.structs import replace

from pumacli.model.record import CHANCE_DEVIATION, Verdict

ONE_IN_TWENTY = 1.64  # standard errors that chance exceeds so rarely


def episode_ranks(bag_scores: np.ndarray, episode: np.ndarray) -> np.ndarray:
    """For each episode, the share of unflagged bags that its bags outscore, on average. Chance gives 0.5."""
    flagged = episode >= 0
    unflagged = np.sort(bag_scores[~flagged])
    below = np.searchsorted(unflagged, bag_scores[flagged], "left")
    below_or_tied = np.searchsorted(unflagged, bag_scores[flagged], "right")
    beaten = (below + below_or_tied) / 2 / len(unflagged)
    _, which, sizes = np.unique(episode[flagged], return_inverse=True, return_counts=True)
    return np.bincount(which, beaten) / sizes


def with_flagged_episodes(
    verdict: Verdict,
    bag_scores: np.ndarray,
    alerted: np.ndarray,
    episode: np.ndarray,
    baseline: np.ndarray | None,
) -> Verdict:
    """Adds what the flagged episodes show. Each array has an entry for each held-out bag."""
    if not (episode >= 0).any():
        return verdict
    ranks = episode_ranks(bag_scores, episode)
    assert verdict.sensitivities is not None
    standard_error = CHANCE_DEVIATION / np.sqrt(len(ranks))
    return replace(
        verdict,
        episodes=len(ranks),
        found=verdict.sensitivities["normal"].found,
        rank=float(ranks.mean()),
        rank_without_flags=None if baseline is None else float(episode_ranks(baseline, episode).mean()),
        beats_chance=bool(ranks.mean() > 0.5 + ONE_IN_TWENTY * standard_error),
        unflagged_share=float(alerted[episode < 0].mean()),
    )
