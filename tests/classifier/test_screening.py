import numpy as np
import pytest
import torch

from fewshot_nlp.classifier import backbone, screening


@pytest.fixture
def passes(monkeypatch):
    """The rows embedded in each precision. Noise stands for bfloat16, which not every machine has."""
    counts, generator = {True: 0, False: 0}, torch.Generator().manual_seed(0)

    def encode(encoder, batch, device, bf16):
        counts[bf16] += len(batch)
        features = encoder(batch)
        return features + bf16 * 0.1 * features.std(0) * torch.randn(features.shape, generator=generator)

    monkeypatch.setattr(backbone, "encode", encode)
    monkeypatch.setattr(screening, "has_bf16", lambda kind: True)
    return counts


@pytest.fixture
def mixed(texts):
    """Each is half of one class and half of another, so many are close calls."""
    pool, rng = texts(50, 50, 50, seed=1)[0], np.random.default_rng(0)
    return [" ".join(rng.choice(pool, 2)) for _ in range(600)]


def test_labels_are_those_of_float32_where_rounding_would_change_some(for_text, texts, mixed, passes):
    fitted = for_text(fine_tune=False).fit(*texts(5, 5, 5))
    exact = fitted.predict_proba(mixed).argmax(1)
    fitted.save("model")
    assert (type(fitted).load("model", precision="bf16").predict(mixed) != exact).any()
    passes.update({True: 0, False: 0})
    assert fitted.predict(mixed).tolist() == exact.tolist()
    assert passes[True] == len(mixed)
    assert 16 < passes[False] < len(mixed) / 2


@pytest.mark.parametrize(
    ("options", "count"), [({"precision": "fp32"}, 600), ({"abstain": 0.2}, 600), ({}, 99)]
)
def test_otherwise_all_are_answered_in_float32(options, count, for_text, texts, mixed, passes):
    for_text(fine_tune=False, **options).fit(*texts(5, 5, 5)).predict(mixed[:count])
    assert passes[True] == 0
