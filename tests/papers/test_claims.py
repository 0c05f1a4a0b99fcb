import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from decisim.papers.claims import Claim, Number, Verdict, claims_table, revisions_table

CLEAR, UNSURE, WRONG = Number(2, 1), Number(1, 2), Number(-2, 1)


@pytest.mark.parametrize(
    ("numbers", "needed", "verdict"),
    [
        ([CLEAR, CLEAR], None, "holds"),
        ([CLEAR, UNSURE], None, "undecided"),
        ([CLEAR, UNSURE, WRONG], None, "does not hold"),
        ([CLEAR, WRONG], 1, "holds"),
        ([UNSURE, WRONG], 1, "undecided"),
        ([CLEAR, WRONG, WRONG], 2, "does not hold"),
        ([Number(0)], None, "does not hold"),
        ([Number(math.nan)], None, "undecided"),
        ([], None, "undecided"),
    ],
)
def test_the_numbers_decide_the_verdict(numbers, needed, verdict):
    claim = Claim("It rises.", "Rise", dict(enumerate(numbers)), above=0, needed=needed)
    assert claims_table([claim])["verdict"].to_list() == [verdict]


@given(st.floats(-9, 9), st.floats(0, 9), st.floats(-9, 9))
def test_a_claim_and_its_opposite_never_both_hold(value, margin, limit):
    number = Number(value, margin)
    if number.between(limit, math.inf) is Verdict.HOLDS:
        assert number.between(-math.inf, limit) is Verdict.FAILS


def test_a_mean_has_students_interval_and_one_value_settles_nothing():
    values = [1.0, 4.0, 2.0, 8.0]
    mean = Number.mean_of(values)
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    assert (mean.value - mean.margin, mean.value + mean.margin) == pytest.approx(tuple(interval))
    assert Number.mean_of([5.0]).between(0, math.inf) is Verdict.UNDECIDED


def test_a_revised_test_shows_both_verdicts_and_the_reason():
    first = Claim("It rises.", "Mean", {"": WRONG}, above=0)
    claim = first.revised("The mean is heavy-tailed.", "Median", {"": CLEAR})
    assert claims_table([claim]).row(0)[1:3] == (
        "holds",
        "Median: above 0. Revised; under the first test: does not hold",
    )
    assert revisions_table([first, claim]).select("verdict", "why it is better").rows() == [
        ("does not hold", ""),
        ("holds", "The mean is heavy-tailed."),
    ]


def test_a_few_runs_that_all_agree_do_not_make_a_share_certain():
    assert Number.share_of(pl.Series([True] * 3)).between(0.5, math.inf) is Verdict.UNDECIDED
