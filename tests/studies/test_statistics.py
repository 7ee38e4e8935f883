import numpy as np
import pytest
from scipy import stats

from fewshot_nlp.studies.statistics import Curve, estimate, within_batches


def simulated(rng, seeds, seed_spread, episode_spread, gain=0.0):
    """Differences between two arms, which vary by seed, by episode, and by both."""
    return (
        gain
        + rng.normal(0, seed_spread, (seeds, 1))
        + rng.normal(0, episode_spread, 100)
        + rng.normal(0, 0.1, (seeds, 100))
    )


@pytest.mark.parametrize("seeds", [2, 3, 8])
@pytest.mark.parametrize(("seed_spread", "episode_spread"), [(0, 0), (0.03, 0), (0, 0.2), (0.02, 0.1)])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_with_no_true_difference_verdicts_keep_their_level(seeds, seed_spread, episode_spread, level):
    rng = np.random.default_rng(0)
    found = [estimate(simulated(rng, seeds, seed_spread, episode_spread), level) for _ in range(1000)]
    claims = sum(each.verdict != "cannot tell" for each in found)
    assert stats.binomtest(claims, 1000, 1 - level, alternative="greater").pvalue > 0.005


@pytest.mark.parametrize(("gain", "verdict"), [(0.06, "helps"), (-0.06, "hurts")])
def test_a_real_difference_is_found(gain, verdict):
    rng = np.random.default_rng(0)
    assert (
        np.mean([estimate(simulated(rng, 3, 0.005, 0.03, gain)).verdict == verdict for _ in range(200)])
        > 0.85
    )


def test_with_one_episode_it_is_the_t_interval():
    values = np.array([0.1, 0.3, 0.25, 0.4])
    mean, reach = estimate(values[:, None])
    assert (mean - reach, mean + reach) == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval())
    )


def test_one_seed_gives_no_verdict():
    assert estimate(np.ones((1, 1000))).verdict == "cannot tell"


def test_a_curve_reaches_its_target_between_validations():
    curve = Curve(np.array([0.0, 100, 200]), np.array([0.0, 1, 3]), np.array([0.2, 0.4, 0.8]))
    assert curve.reaches(0.6) == pytest.approx((150, 2))
    assert (curve.reaches(0.1), curve.reaches(0.9)) == ((0, 0), None)


def test_smoothing_removes_a_spike_and_ignores_the_start():
    accuracy = np.array([0.0, 0.5, 0.5, 0.8, 0.5, 0.5])
    assert Curve(*np.zeros((2, 6)), accuracy).smoothed().accuracy == pytest.approx(
        [0, 0.5, 0.6, 0.6, 0.6, 0.5]
    )


def test_correlation_within_batches_is_pearsons():
    one, other = np.random.default_rng(0).normal(size=(2, 5, 4))
    one[0] = 0.25
    assert within_batches(one, other) == pytest.approx(
        [stats.pearsonr(*pair)[0] for pair in zip(one[1:], other[1:], strict=True)]
    )
