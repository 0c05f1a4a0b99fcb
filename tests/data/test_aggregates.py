import numpy as np
import pytest

from decisim.data.aggregates import read_aggregates
from decisim.errors import InputError

KNOWN = "population", "mean_wealth", "gini", "k", "K"


def test_series_are_sorted_and_named_as_in_the_model():
    columns = {"Step": [10.0, 0], "Mean Wealth": ["NA", "2,5"], "k": [1, 2], "site": ["a", "b"]}
    found = read_aggregates(columns | {"gini": [None, None]}, KNOWN)
    assert found.steps.tolist() == [0, 10]
    np.testing.assert_equal(found.columns, {"mean_wealth": [2.5, np.nan], "k": [2, 1]})
    assert found.notes == [
        "Columns that are not used: site.",
        "Columns without any value are not used: gini.",
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"step": [3, 1, 3], "gini": [1, 2, 3]}, "row 3: `step` is '3', as in row 1"),
        ({"step": [0, -1], "gini": [1, 2]}, "row 2: .* negative"),
        ({"step": [0, 1.5], "gini": [1, 2]}, "row 2: .* not a whole number"),
        ({"step": [0, None], "gini": [1, 2]}, "row 2: `step` is empty"),
        ({"year": [0], "gini": [1]}, "no column `step`"),
        ({"step": [0], "people": [1]}, "K, gini, k, mean_wealth, population"),
        ({"step": [0], "gini": ["."]}, "no values of gini"),
    ],
)
def test_faults_are_named(columns, message):
    with pytest.raises(InputError, match=message):
        read_aggregates(columns, KNOWN)
