import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcframework as mc

any_float = st.floats(allow_nan=False, allow_infinity=False)
tied_values = st.lists(any_float | st.sampled_from([0.0, 1.0]), min_size=1, max_size=12)
streams = st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=60)
policies = st.one_of(
    st.just(mc.Greedy()),
    st.builds(mc.EpsilonGreedy, st.floats(0, 1)),
    st.builds(mc.Softmax, st.floats(0, exclude_min=True, allow_infinity=False)),
)


@given(policies, tied_values)
def test_probabilities_are_a_distribution(policy, values):
    chances = mc.probabilities(policy, values)
    assert (chances >= 0).all()
    assert chances.sum() == pytest.approx(1, abs=1e-12)
    assert chances[np.argmax(values)] == chances.max()


@pytest.mark.parametrize(
    ("policy", "values", "expected"),
    [
        (mc.Greedy(), [1, 0, 1], [0.5, 0, 0.5]),
        (mc.EpsilonGreedy(0.5), [1, 0], [0.75, 0.25]),
        (mc.EpsilonGreedy(0.3), [1, 0, 1], [0.45, 0.1, 0.45]),
        (mc.Softmax(2), [0, 2 * math.log(3)], [0.25, 0.75]),
        (mc.Softmax(lambda n: 0.0), [1, 0, 1], [0.5, 0, 0.5]),
    ],
)
def test_exact_probabilities(policy, values, expected):
    assert mc.probabilities(policy, values) == pytest.approx(expected)


@pytest.mark.parametrize(("clock", "epsilon"), [("episode", 1 / 10), ("visits", 1 / 5)])
def test_clocks(clock, epsilon):
    policy = mc.EpsilonGreedy(mc.PolynomialDecay(1), clock=clock)
    assert mc.probabilities(policy, [0, 1], counts=[1, 3], episode=9)[0] == epsilon / 2


@given(streams)
def test_incremental_mean_and_variance_equal_the_batch(stream):
    moments = mc.estimate(mc.RunningVariance(), stream)
    assert mc.estimate(mc.SampleAverage(), stream).value == pytest.approx(np.mean(stream), abs=1e-7)
    assert moments.value == pytest.approx(np.mean(stream), abs=1e-7)
    assert moments.variance == pytest.approx(np.var(stream), abs=1e-3)


@given(streams, st.floats(0.001, 1), st.floats(-10, 10))
def test_constant_alpha_equals_its_closed_form(stream, alpha, start):
    weights = alpha * (1 - alpha) ** np.arange(len(stream))[::-1]
    expected = (1 - alpha) ** len(stream) * start + weights @ stream
    estimator = mc.Optimistic(mc.ConstantAlpha(alpha), start)
    assert mc.estimate(estimator, stream).value == pytest.approx(expected, abs=1e-7)


@given(streams, st.sampled_from([0.5, 0.7, 1]))
def test_a_polynomial_step_is_a_schedule_for_alpha(stream, power):
    expected = mc.estimate(mc.ConstantAlpha(lambda n: n**-power), stream).value
    assert mc.estimate(mc.PolynomialStep(power), stream).value == pytest.approx(expected, abs=1e-7)


@given(st.integers(0, 2000) | st.integers(0, 2**62), st.floats(1e-6, 1))
def test_a_polynomial_step_is_the_power_however_many_updates_there_were(n, power):
    step = mc.PolynomialStep(power).update(mc.Mean(0.0, n), 1.0, 1.0).value
    assert step == pytest.approx((n + 1) ** -power, rel=2e-15, abs=0)


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: mc.EpsilonGreedy(1.5), ValueError, r"EpsilonGreedy's epsilon is 1.5.*\[0, 1\]"),
        (lambda: mc.EpsilonGreedy(math.nan), ValueError, "epsilon is nan"),
        (lambda: mc.EpsilonGreedy("0.1"), TypeError, "'0.1', which is not a number"),
        (lambda: mc.EpsilonGreedy(0.1, clock="visit"), ValueError, "Did you mean 'visits'"),
        (lambda: mc.ConstantAlpha(0), ValueError, r"ConstantAlpha's alpha is 0.*\(0, 1\]"),
        (lambda: mc.Softmax(0), ValueError, "Softmax's temperature is 0"),
        (lambda: mc.Retrace(1.1), ValueError, "Retrace's lam is 1.1"),
        (lambda: mc.LinearDecay(1, 0, over=0), ValueError, "LinearDecay's over is 0"),
        (lambda: mc.MonteCarloControl(gamma=1.1), ValueError, r"gamma is 1.1.*\[0, 1\]"),
    ],
)
def test_bad_parameters(make, kind, message):
    with pytest.raises(kind, match=message):
        make()
