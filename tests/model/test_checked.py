"""The public likelihood takes any array-like, and names an argument that does not fit."""

import numpy as np
import pytest

from mnl_gym.model import Choices, derivatives, newton_fit

#: Four customers saw one item and one bought it; a second offer is empty.
DATA = Choices([[9], [1]], np.int32([1]), [0, 1, 1], [1], [4, 2], 0)


def test_lists_and_narrow_types_give_the_values_worked_by_hand():
    loss, gradient, hessian = derivatives(DATA, [0])
    assert (loss, *gradient, *hessian[0]) == pytest.approx((4 * np.log(2), 1, 1))
    theta, _, _, converged = newton_fit(DATA, [[0]], np.zeros(1, int))
    assert (theta[0], converged) == (pytest.approx(np.log(1 / 3)), True)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("features", [9, 1]),
        ("features", [[9], [np.nan]]),
        ("features", [["a"], ["b"]]),
        ("features", np.empty((2, 0))),
        ("rows", [2]),
        ("rows", [-1]),
        ("rows", [0.5]),
        ("starts", [0, 1]),
        ("starts", [1, 1, 1]),
        ("starts", [0, 1, 0]),
        ("starts", [0, 0, 0]),
        ("starts", [0, 7, 1]),
        ("bought", [1, 0]),
        ("bought", [-1]),
        ("bought", [5]),
        ("visits", [4, np.inf]),
        ("visits", [4, -2]),
        ("outside", np.nan),
        ("outside", np.inf),
        ("outside", -np.inf),
        ("outside", None),
        ("forced", [False]),
        ("forced", [2, 0]),
        ("forced", [True, False]),
    ],
)
def test_a_bad_field_is_named(field, value):
    data = DATA._replace(**{field: value})
    with pytest.raises(ValueError, match=f"data.{field}"):
        derivatives(data, [0])
    with pytest.raises(ValueError, match=f"data.{field}"):
        newton_fit(data, [[1]], [0])


@pytest.mark.parametrize("theta", [[], [0, 0], [[0]], 0, [np.nan], [1e308], "a", None])
def test_bad_coefficients_are_named(theta):
    with pytest.raises(ValueError, match="theta"):
        derivatives(DATA, theta)
    with pytest.raises(ValueError, match="start"):
        newton_fit(DATA, [[1]], theta)


@pytest.mark.parametrize(
    "ridge", [1.0, [1, 1], np.eye(3), -np.eye(2), [[1, 1], [0, 1]], [[1, 2], [2, 1]]]
)
def test_a_bad_ridge_is_named(ridge):
    with pytest.raises(ValueError, match="ridge"):
        newton_fit(DATA._replace(features=np.eye(2)), ridge, [0, 0])


def test_data_must_be_choices():
    with pytest.raises(ValueError, match="must be a Choices"):
        derivatives(tuple(DATA), [0])
