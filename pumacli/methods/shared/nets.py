"""Small torch networks, seeded from the task's generator and exported to NumPy."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from pumacli.core.errors import DivergedError
from pumacli.methods.shared.devices import copies_ahead
from pumacli.model.scorers.networks import Network

LEAK = 0.1
ADAM_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
FUSED_ADAM_DEVICES = ("cpu", "cuda")  # those that have the kernel in every supported torch; 2.4 lacks it on MPS


def perceptron(sizes: list[int], rng: np.random.Generator) -> nn.Sequential:
    layers: list[nn.Module] = []
    for deep, wide in pairwise(sizes):
        linear = nn.Linear(deep, wide, device="meta")  # leaves torch's global generator alone
        linear.weight = nn.Parameter(tensor(rng.uniform(-1, 1, (wide, deep)) * np.sqrt(3 / deep), "cpu"))
        linear.bias = nn.Parameter(torch.zeros(wide))
        layers += [linear, nn.LeakyReLU(LEAK)]
    return nn.Sequential(*layers[:-1])


def tensor(array: np.ndarray, device: str | torch.device) -> Tensor:
    values = np.array(array, dtype=np.float32 if array.dtype.kind in "fb" else np.int64)
    return torch.from_numpy(values).to(device, non_blocking=copies_ahead(device))


def draw(rows: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    return rows[tensor(rng.integers(len(rows), size=size), rows.device)]


def noise_like(like: Tensor, rng: np.random.Generator) -> Tensor:
    return tensor(rng.standard_normal(like.shape, dtype=np.float32), like.device)


def to_numpy(values: Tensor) -> np.ndarray:
    """Returns a copy of the values, and raises if a loss has diverged. All results leave the device here."""
    array = values.detach().cpu().numpy().copy()
    if not np.isfinite(array).all():
        raise DivergedError
    return array


def export(network: nn.Sequential) -> Network:
    linears = [layer for layer in network if isinstance(layer, nn.Linear)]
    return Network([to_numpy(layer.weight).T for layer in linears], [to_numpy(layer.bias) for layer in linears], LEAK)


class Optimiser:
    """Adam on one network. A loss that also runs through other networks leaves their gradients alone."""

    def __init__(self, network: nn.Module, rate: float, decay: float = 0.0) -> None:
        self.parameters: list[Tensor] = list(network.parameters())
        self.rate, self.decay = rate, decay
        self.fused = self.parameters[0].device.type in FUSED_ADAM_DEVICES
        self.means = [torch.zeros_like(one) for one in self.parameters]
        self.squares = [torch.zeros_like(one) for one in self.parameters]
        self.steps = [torch.zeros((), device=one.device if self.fused else "cpu") for one in self.parameters]

    def minimise(self, loss: Tensor) -> None:
        """Takes one step. It calls torch's function, since the class `Adam` first loads a compiler, for two seconds."""
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        tensors = self.parameters, [gradient.contiguous() for gradient in gradients], self.means, self.squares
        with torch.no_grad():
            adam(*tensors, [], self.steps, fused=self.fused, lr=self.rate, weight_decay=self.decay, **ADAM_DEFAULTS)
