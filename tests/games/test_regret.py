"""Regret in a crowd."""

import numpy as np
import pytest

import decisim as ds
from tests.games.games import CHICKEN, Table


@pytest.mark.parametrize(("agents", "sets", "opponents"), [(2, 0, 1), (30, 0, 29), (10, 2, 1)])
def test_it_is_exact_in_a_one_shot_game(agents, sets, opponents):
    means = opponents * np.mean(CHICKEN, axis=1)
    (row,) = ds.regret(Table, "random", agents=agents, sets=sets, runs=2).to_dicts()
    assert (row["exact"], row["regret_se"]) == (True, 0)
    assert (row["regret"], row["mean_reward"]) == pytest.approx(
        (means.max() - means.mean(), means.mean())
    )


def test_it_is_exact_for_three_players_with_their_own_tables():
    tables = np.random.default_rng(0).normal(size=(3, 2, 3, 2))
    means = [np.moveaxis(table, role, 0).mean(axis=(1, 2)) for role, table in enumerate(tables)]
    (found,) = ds.regret(Table, "random", tables=tables.tolist(), agents=3, runs=1)["regret"]
    assert found == pytest.approx(np.mean([each.max() - each.mean() for each in means]))


def test_a_learner_is_judged_by_its_present_odds():
    odds = np.exp([0, 1, 2]) / np.exp([0, 1, 2]).sum()
    (found,) = ds.regret(Table, "ewa:temperature=1,initial_value=[0,1,2]", runs=1)["regret"]
    assert found == pytest.approx((CHICKEN @ odds).max() - odds @ CHICKEN @ odds)


def test_a_planner_that_switches_gains_what_the_best_reply_does():
    table = [[3.0, 0.0], [5.0, 1.0]]  # Defecting gains 2 or 1, in the half of steps that differ.
    options = {"tables": [table], "steps": 40, "runs": 12, "sample": 1}
    (row,) = ds.regret(Table, "random", planner="uct:others=random,width=60", **options).to_dicts()
    assert not row["exact"]
    assert abs(row["regret"] - 0.75) < 3.5 * row["regret_se"] < 0.3


def test_switching_to_the_same_rule_gains_nothing_where_agents_die():
    found = ds.regret("wolf-sheep", "rule", planner="rule", after=3, runs=2, sample=2)
    assert found["regret"].to_list() == [0, 0]
    assert found["group"].to_list() == ["sheep=rule", "wolf=rule"]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("mccall", {}, "single agent"),
        (Table, {"planner": "aco"}, "a planner or a rule"),
        (Table, {"steps": 0}, "steps must"),
    ],
)
def test_bad_input_is_refused(model, options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.regret(model, "random", **options)
