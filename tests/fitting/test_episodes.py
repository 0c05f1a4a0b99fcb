"""Under a horizon, a fit knows how many steps are left at each row, or says that it cannot."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp, softmax

import decisim as ds

HORIZON = 4


class Seller(ds.Model):
    discount, horizon = 0.9, HORIZON
    rent: float = 0.3

    def setup(self):
        self.state, self.actions = {"offer": ds.Integer(0, 2)}, ("wait", "sell")

    def step(self, state, action, chance):
        if action == 1:
            return ds.finish(float(state.offer))
        state.offer = chance.integer(0, 2)
        return self.rent


def by_hand():
    """The chance of each action, by age and offer."""
    odds, ahead = [], 0.0
    for _ in range(HORIZON):
        values = np.column_stack([np.full(3, 0.3 + 0.9 * ahead), np.arange(3)])
        odds.insert(0, softmax(values, axis=1))
        ahead = logsumexp(values, axis=1).mean()
    return np.array(odds)


TABLE = pl.DataFrame(
    {
        "agent": 1,
        "step": range(9),
        "episode": [0, 0, 1, 1, 1, 1, 2, 2, 2],
        "episode_step": [0, 1, 0, 1, 2, 3, 0, 1, 2],
        "offer": [0, 2, 1, 0, 0, 1, 2, 1, 2],
        "action": [0, 1, 0, 0, 0, 0, 0, 0, 1],
        "terminated": [0, 1, 0, 0, 0, 1, 0, 0, 1],
    }
)
PLAIN = ("agent", "step", "offer", "action")


@pytest.mark.parametrize(
    ("rows", "more"),
    [
        (slice(None), ["episode"]),
        (slice(None), ["terminated"]),
        (slice(None), ["episode_step"]),
        (slice(6), []),
        (slice(3, None), ["episode_step"]),
    ],
)
def test_every_way_of_marking_episodes_gives_the_same_likelihood(rows, more):
    table = TABLE[rows]
    expected = np.log(by_hand()[table["episode_step"], table["offer"], table["action"]]).sum()
    fit = ds.fit(Seller, table.select(*PLAIN, *more), "logit:temperature=1")
    assert fit.table["log_likelihood"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(slice(None), "row 7: .* horizon is 4"), (slice(3, 6), "row 1: .* first seen at step 3")],
)
def test_an_unknown_age_is_refused(rows, cause):
    with pytest.raises(ds.InputError, match=f"{cause}.*`episode_step`"):
        ds.fit(Seller, TABLE[rows].select(PLAIN), "logit")
