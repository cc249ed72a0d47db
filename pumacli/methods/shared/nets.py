"""Small torch networks, seeded from the task's generator and exported to NumPy."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from pumacli.errors import DivergedError
from pumacli.methods.shared.devices import copies_ahead
from pumacli.model.scorers.networks import Network

LEAK = 0.1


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
    """The one place where results leave the device, and so where a diverged loss is caught."""
    array = values.detach().cpu().numpy().copy()
    if not np.isfinite(array).all():
        raise DivergedError
    return array


def export(network: nn.Sequential) -> Network:
    linears = [layer for layer in network if isinstance(layer, nn.Linear)]
    return Network([to_numpy(layer.weight).T for layer in linears], [to_numpy(layer.bias) for layer in linears], LEAK)


class Optimiser:
    """torch's Adam as a function: building `torch.optim.Adam` imports the compiler, which takes over a second."""

    def __init__(self, network: nn.Module, rate: float, decay: float = 0.0) -> None:
        self.parameters: list[Tensor] = list(network.parameters())
        self.rate, self.decay = rate, decay
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]

    def minimise(self, loss: Tensor) -> None:
        gradients = [g.contiguous() for g in torch.autograd.grad(loss, self.parameters, materialize_grads=True)]
        with torch.no_grad():
            adam(
                *(self.parameters, gradients, self.means, self.squares, [], self.steps),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.rate,
                weight_decay=self.decay,
                eps=1e-8,
                maximize=False,
            )
