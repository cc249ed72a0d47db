"""PUMA's losses, each with its derivative.

The networks are so small that autograd's bookkeeping, and importing torch, cost more than the arithmetic. So `xp` is
NumPy on the CPU and torch on a GPU, and the tests hold every derivative against autograd.
"""

from typing import Any

Array = Any  # a NumPy array or a torch tensor

PENALTY = 0.01
PADDING = -1e4  # the logit of a row that only fills up a short bag: it sorts first and adds nothing
TINY = 1e-12
FAR = 30.0  # exp(-FAR) is as good as 0, and keeps products clear of denormal numbers, which are slow


def softplus(xp: Any, logit: Array) -> Array:
    return logit.clip(min=0) + xp.log1p(xp.exp(-abs(logit).clip(max=FAR)))


def sigmoid(xp: Any, logit: Array) -> Array:
    return 1 / (1 + xp.exp(-logit.clip(min=-FAR, max=FAR)))


def noisy_or_hazard(xp: Any, logits: Array, weights: Array) -> tuple[Array, Array]:
    """-log(1 - F) for F = 1 - prod (1 - f)^w, over the last axis, and its derivative in the logits."""
    return (weights * softplus(xp, logits)).sum(-1), weights * sigmoid(xp, logits)


def mean_hazard(xp: Any, logits: Array, weights: Array) -> tuple[Array, Array]:
    """The same for F = sum of w f."""
    healthy = weights * sigmoid(xp, -logits)
    total = healthy.sum(-1) + TINY
    return -xp.log(total.clip(max=1)), healthy * sigmoid(xp, logits) / total[..., None]


def labelled_loss(xp: Any, hazard: Array, positive: Array, negative: Array) -> tuple[Array, Array]:
    """Lp without its penalty, for each bag: -log F weighted by `positive`, and -log(1 - F) by `negative`."""
    probability = TINY - xp.expm1(-hazard)
    loss = negative * hazard - positive * xp.log(probability)
    return loss, negative - positive * xp.exp(-hazard.clip(max=FAR)) / probability


def inexact_auc_loss(xp: Any, top: Array, positive: Array, negative: Array) -> tuple[Array, Array]:
    """Minus the smoothed share of (positive, negative) pairs that the scores `top` put in order; (members, bags)."""
    pairs = positive[:, :, None] * negative[:, None, :] / (negative.sum(-1)[:, None, None] + TINY)
    ordered = sigmoid(xp, top[:, :, None] - top[:, None, :])
    steepness = pairs * ordered * (1 - ordered)
    return -(pairs * ordered).sum(-1), steepness.sum(-2) - steepness.sum(-1)


def penalty(slope: Array, intercept: Array) -> Array:
    return PENALTY * (slope * slope + intercept * intercept)
