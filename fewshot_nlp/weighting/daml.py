"""Difficulty-aware meta-learning (Li et al. 2020): hard tasks count far more."""

from torch import Tensor

from fewshot_nlp.weighting.base import OfLosses


class DAML(OfLosses):
    def objective(self, losses: Tensor) -> Tensor:
        return -(losses**self.config.power * (1 - losses).clamp(min=self.config.epsilon).log()).mean()
