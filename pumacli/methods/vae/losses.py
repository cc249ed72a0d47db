"""The terms of VAE-PU's objective. Those of the ELBO give one value for each row."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus


def reconstruction(x: Tensor, decoded: Tensor, log_variance: Tensor) -> Tensor:
    """Gaussian -log p(x | h_y, h_o), without its constant."""
    return 0.5 * ((x - decoded) ** 2 * torch.exp(-log_variance) + log_variance).sum(-1)


def gaussian_divergence(mean: Tensor, log_variance: Tensor, prior_mean: Tensor, prior_log_variance: Tensor) -> Tensor:
    """KL between diagonal Gaussians."""
    spread = (log_variance.exp() + (mean - prior_mean) ** 2) * torch.exp(-prior_log_variance)
    return 0.5 * (prior_log_variance - log_variance + spread - 1).sum(-1)


def cluster_logit(code: Tensor, means: Tensor, log_variances: Tensor, prior: float) -> Tensor:
    """The logit of q(c = positive | x). Component 0 is the negative one."""
    surprise = reconstruction(code[:, None], means, log_variances)
    return surprise[:, 0] - surprise[:, 1] + math.log(prior / (1 - prior))


def mixture_divergence(
    mean: Tensor, log_variance: Tensor, means: Tensor, log_variances: Tensor, cluster: Tensor, prior: float
) -> Tensor:
    """KL of h_y to its mixture, plus KL of the cluster posterior, whose logit is `cluster`, to the prior."""
    divergence = gaussian_divergence(mean[:, None], log_variance[:, None], means, log_variances)
    positive = torch.sigmoid(cluster) * (divergence[:, 1] - softplus(-cluster) - math.log(prior))
    return positive + torch.sigmoid(-cluster) * (divergence[:, 0] - softplus(cluster) - math.log(1 - prior))


def observation(logit: Tensor, labelled: Tensor) -> Tensor:
    """-log p(o | h_o)."""
    return softplus(logit) - labelled * logit


def called_positive(logit: Tensor) -> Tensor:
    """The mean logistic loss of rows that should score high: the adversarial loss on D, and the label loss on g."""
    return softplus(-logit).mean()


def discrimination(unlabeled: Tensor, generated: Tensor) -> Tensor:
    return called_positive(unlabeled) + called_positive(-generated)


def pu_risk(labelled: Tensor, hidden: Tensor, unlabeled: Tensor, labelled_share: float, prior: float) -> Tensor:
    """The non-negative risk, from g's logits on labelled, generated or picked, and unlabeled rows."""
    hidden_share = prior - labelled_share
    positives = labelled_share * called_positive(labelled) + hidden_share * called_positive(hidden)
    negatives = (1 - labelled_share) * called_positive(-unlabeled) - hidden_share * called_positive(-hidden)
    return positives + negatives.clamp(min=0)


def picked_risk(labelled: Tensor, hidden: Tensor, rest: Tensor, labelled_share: float, prior: float) -> Tensor:
    """`pu_risk` when the hidden positives are unlabeled rows: they cancel out of its last term, leaving the `rest`."""
    positives = labelled_share * called_positive(labelled) + (prior - labelled_share) * called_positive(hidden)
    return positives + (1 - prior) * called_positive(-rest)
