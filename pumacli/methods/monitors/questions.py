"""Which bags to put to a person: those on which the likeliest guesses at the faults disagree most."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from pumacli.methods.monitors.evidence import chance_of_fault, peak_ranks


class Question(NamedTuple):
    """A bag to ask about. `guess` is the number of the guess that speaks most for a fault in it."""

    bag: int
    guess: int


def _entropy(chance: np.ndarray) -> np.ndarray:
    return entr(chance) + entr(1 - chance)


def choose_questions(
    peaks: np.ndarray, belief: np.ndarray, flagged: np.ndarray, is_known: np.ndarray, follows: np.ndarray, most: int
) -> list[Question]:
    """Returns the `most` telling bags to ask about, at most.

    `peaks` is (guesses, bags), and `belief` (reaches, guesses). The masks have an entry for each bag.

    Each answer is supposed to be no before the next is chosen, which spreads a round over different guesses.
    """
    is_open = ~_with_neighbours(is_known, follows)
    is_open = is_open if is_open.sum() >= most else ~is_known
    bags = np.flatnonzero(is_open)
    chance = chance_of_fault(peak_ranks(peaks, ~flagged, list(bags[:, None]))).reshape(len(bags), belief.size)
    noise, weights, questions = _entropy(chance), belief.astype(np.float32).ravel(), list[Question]()
    while len(questions) < most and is_open.any():
        information = _entropy(chance @ weights) - noise @ weights
        best = int(np.where(is_open[bags], information, -np.inf).argmax())
        support = weights * (chance[best] - chance[best].min())
        questions.append(Question(int(bags[best]), int(support.reshape(belief.shape).sum(axis=0).argmax())))
        is_open &= ~_with_neighbours(np.arange(len(is_open)) == bags[best], follows)
        weights = weights * (1 - chance[best])
        weights /= weights.sum()
    return questions


def _with_neighbours(bags: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """Returns the mask of bags with those just before and after, which would mostly get the same answer."""
    return bags | (np.roll(bags, 1) & follows) | np.roll(bags & follows, -1)
