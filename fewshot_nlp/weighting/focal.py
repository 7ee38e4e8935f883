"""Focal loss (Lin et al. 2017) on the queries. Adaptation keeps plain cross-entropy."""

from torch import Tensor

from fewshot_nlp.weighting.base import Weighting


class Focal(Weighting):
    needs_gradients = False

    def task_loss(self, losses: Tensor, log_correct: Tensor) -> Tensor:
        wrong = (-log_correct.expm1()).clamp(min=1e-12)  # Below γ = 1 the slope at zero is infinite.
        return (wrong**self.config.gamma * losses).mean()
