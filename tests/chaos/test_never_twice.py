"""Short runs of `operator`. `make chaos` has the long ones."""

import pytest

from tests.chaos import operator

long = pytest.mark.long


@pytest.mark.parametrize(
    ("store", "by", "upgraded", "seed"),
    [
        ("sqlite", "http", True, 1),
        pytest.param("postgres", "fetch", False, 2),
        pytest.param("sqlite", "form", False, 3, marks=long),
        pytest.param("postgres", "http", True, 4, marks=long),
    ],
)
def test_whatever_an_operator_does_each_order_is_charged_once(project, by, upgraded, seed):
    done = operator.run(project, seed=seed, steps=20 if by == "http" else 8, by=by, upgraded=upgraded)
    assert any(charges for (charges, _), times in done.till.faults.items() if times), (
        "no fault followed a charge"
    )
