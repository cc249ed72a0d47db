"""The terms of VAE-PU's evidence lower bound. Each gives one value for each row."""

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
