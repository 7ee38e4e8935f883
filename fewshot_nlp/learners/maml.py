"""MAML (Finn et al. 2017), with and without its second derivatives."""

from fewshot_nlp.encoders.base import Encoder
from fewshot_nlp.learners.config import DescentConfig
from fewshot_nlp.learners.gradient import GradientLearner
from fewshot_nlp.learners.inner_loop import Update, descent


class _Descent(GradientLearner):
    def __init__(self, config: DescentConfig, encoder: Encoder, ways: int) -> None:
        super().__init__(config, encoder, ways)
        self.config = config

    def update_rule(self) -> Update:
        return descent(self.config)


class MAML(_Descent):
    second_order, elementwise = True, True


class FirstOrderMAML(_Descent):
    second_order, elementwise = False, True
