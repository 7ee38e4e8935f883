"""Task-agnostic meta-learning (Jamal and Qi 2019): penalise inequality between the tasks' losses."""

from torch import Tensor

from fewshot_nlp.weighting.base import OfLosses


def theil(losses: Tensor) -> Tensor:
    losses = losses + 1e-12  # A loss can be exactly zero.
    ratios = losses / losses.mean()
    return (ratios * ratios.log()).mean()


class TAML(OfLosses):
    def objective(self, losses: Tensor) -> Tensor:
        return losses.mean() + self.config.strength * theil(losses)
