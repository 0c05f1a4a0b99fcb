import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import decisim as ds

DRAWS = 4000
weights = st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(any)


def listed(draw):
    """Every outcome of `draw(chance)`, with its probability."""
    chance, found, more = ds.Chance().pack(), {}, True
    chance.start_listing()
    while more:
        outcome = draw(chance)
        found[outcome] = found.get(outcome, 0) + chance.probability
        more = chance.next_outcome()
    return found


def test_listing_follows_draws_that_depend_on_earlier_ones():
    found = listed(lambda chance: chance.integer(1, 3) if chance.flip(0.3) else chance.round(3.25))
    assert found == pytest.approx({1: 0.1, 2: 0.1, 3: 0.1 + 0.7 * 0.75, 4: 0.7 * 0.25})


@given(weights)
def test_listing_gives_each_possible_outcome_its_probability(weights):
    odds = np.array(weights) / sum(weights)
    expected = {index: share for index, share in enumerate(odds) if share}
    assert listed(lambda chance: chance.pick(odds)) == pytest.approx(expected)
    assert listed(lambda chance: chance.pick(ds.Odds(odds))) == pytest.approx(expected)


@given(weights)
def test_alias_columns_hold_exactly_the_odds(weights):
    odds = np.array(weights) / sum(weights)
    columns = ds.Odds(odds).columns
    given_away = np.bincount(columns["other"], 1 - columns["share"], len(odds))
    assert (columns["share"] + given_away) / len(odds) == pytest.approx(odds)


ODDS = np.array([0.5, 0.1, 0.15, 0.25])


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda chance: chance.integer(-2, 2) + 2, np.full(5, 0.2)),
        (lambda chance: chance.pick(ODDS), ODDS),
        (lambda chance, odds=ds.Odds(ODDS): chance.pick(odds), ODDS),  # noqa: B008
        (lambda chance: chance.round(-0.7) + 1, np.array([0.7, 0.3])),
        (lambda chance: int(4 * stats.norm.cdf(chance.normal(1, 2), 1, 2)), np.full(4, 0.25)),
    ],
)
def test_samples_have_the_stated_distribution(draw, expected):
    chance = ds.Chance(seed=1).pack()
    counts = np.bincount([draw(chance) for _ in range(DRAWS)])
    assert stats.chisquare(counts, DRAWS * expected).pvalue > 0.001


@pytest.mark.parametrize("other", [(0, 1, 0), (0, 0, 1), (1, 0, 0)])
def test_neighbouring_purposes_agents_and_steps_are_independent(other):
    def first_draws(purpose, agent, step):
        chance, draws = ds.Chance(7, purpose).pack(), []
        for number in range(0, DRAWS, 2):
            chance.restart(number + agent, 5 + step)
            draws.append(chance.uniform())
        return draws

    assert stats.pearsonr(first_draws(0, 0, 0), first_draws(*other)).pvalue > 0.001


@pytest.mark.parametrize("bad", [[0.5, 0.4], [1.5, -0.5], [np.nan, 1.0]])
def test_probabilities_that_are_no_distribution_are_refused(bad):
    with pytest.raises(ds.InputError, match="Probabilities must"):
        ds.Odds(bad)
    with pytest.raises(ValueError, match="sum to 1"):
        ds.Chance().pack().pick(np.array(bad))
