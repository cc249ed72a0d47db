"""Logistic losses, and the PU risks that are built from them. Every argument that is a tensor holds logits."""

from torch import Tensor
from torch.nn.functional import softplus


def called_positive(logit: Tensor) -> Tensor:
    """The mean logistic loss of rows that should score high."""
    return softplus(-logit).mean()


def discrimination(real: Tensor, generated: Tensor) -> Tensor:
    """The loss of a discriminator."""
    return called_positive(real) + called_positive(-generated)


def pu_risk(labelled: Tensor, hidden: Tensor, unlabeled: Tensor, labelled_share: float, prior: float) -> Tensor:
    """The non-negative risk, where generated or picked rows stand for the `hidden` positives."""
    hidden_share = prior - labelled_share
    positives = labelled_share * called_positive(labelled) + hidden_share * called_positive(hidden)
    negatives = (1 - labelled_share) * called_positive(-unlabeled) - hidden_share * called_positive(-hidden)
    return positives + negatives.clamp(min=0)


def picked_risk(labelled: Tensor, hidden: Tensor, rest: Tensor, labelled_share: float, prior: float) -> Tensor:
    """`pu_risk` when the hidden positives are unlabeled rows: they cancel out of its last term, leaving the `rest`."""
    positives = labelled_share * called_positive(labelled) + (prior - labelled_share) * called_positive(hidden)
    return positives + (1 - prior) * called_positive(-rest)
