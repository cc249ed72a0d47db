"""PUMA's bag probability, reliable negatives and loss, under the numbers of the paper's equations.

A bag's probability F is kept as its hazard, -log(1 - F), which neither rounds to 1 nor needs a product.
Tensors are (members, bags), or (members, bags, rows) with each bag's rows in ascending order.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

LAMBDA = 0.01
TINY = 1e-12


def unlabeled_loss(errors: Tensor, weights: Tensor, trim: float = 0.0) -> Tensor:
    """Equation 1. Both are (members, rows), and a row weighs 1 / (k |U|) if its bag is unlabeled.

    The paper's fifth question leaves out the share `trim` of the highest errors.
    """
    if trim:
        is_counted = weights > 0
        from_top = (errors * is_counted).argsort(-1, descending=True).argsort(-1)
        weights = weights * (from_top + 1 > trim * is_counted.sum(-1, keepdim=True))
    return (weights * errors).sum()


def weighted_noisy_or(logits: Tensor, weights: Tensor) -> Tensor:
    """Equation 3: the hazard of F = 1 - prod (1 - f)^w. Other weights give the plain noisy-OR and the maximum."""
    return (weights * softplus(logits)).sum(-1)


def weighted_mean(logits: Tensor, weights: Tensor) -> Tensor:
    """The hazard of F = sum of w f, which the paper sets against equation 3."""
    return -((weights * torch.sigmoid(-logits)).sum(-1) + TINY).clamp(max=1).log()


def reliable_negatives(hazards: Tensor, is_unlabeled: Tensor, wanted: Tensor) -> Tensor:
    """Section 3.2, step 3: a mask of the `wanted` unlabeled bags with the lowest probability."""
    ranks = torch.where(is_unlabeled, hazards, torch.inf).argsort(-1).argsort(-1)
    return is_unlabeled & (ranks < wanted)


def labelled_loss(hazards: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """Equation 4, less its penalty: -log F over the `positive` bags, and -log(1 - F) over the `negative` ones."""
    return (negative * hazards - positive * (TINY - torch.expm1(-hazards)).log()).sum()


def penalty(alpha: Tensor, beta: Tensor) -> Tensor:
    """The last term of equation 4."""
    return LAMBDA * (alpha.square() + beta.square()).sum()


def inexact_auc_loss(top: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """For the inexact autoencoder: minus the smoothed share of (positive, negative) pairs that `top` puts in order."""
    pairs = positive[:, :, None] * negative[:, None, :] / (negative.sum(-1)[:, None, None] + TINY)
    return -(pairs * torch.sigmoid(top[:, :, None] - top[:, None, :])).sum()
