"""Adam for PUMA, which trains on NumPy arrays, and on torch tensors only on a GPU."""

from typing import Any

DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """Updates one flat vector of parameters in place."""

    def __init__(self, parameters: Any, rate: float) -> None:
        self.parameters, self.rate, self.steps = parameters, rate, 0
        self.mean, self.square = parameters * 0, parameters * 0

    def step(self, gradient: Any, rate_share: float = 1.0) -> None:
        self.steps += 1
        correction = (1 - SQUARE_DECAY**self.steps) ** 0.5
        self.mean += (1 - DECAY) * (gradient - self.mean)
        self.square += (1 - SQUARE_DECAY) * (gradient * gradient - self.square)
        step_size = self.rate * rate_share * correction / (1 - DECAY**self.steps)
        self.parameters -= step_size * self.mean / (self.square**0.5 + EPSILON * correction)
