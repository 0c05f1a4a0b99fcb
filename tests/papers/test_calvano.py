"""The reproduction of Calvano et al. (2020)."""

import numpy as np
import pytest

import decisim as ds
from decisim.papers import calvano2020
from decisim.papers.calvano2020.firms import answer_to_cut


def test_the_answer_to_a_cut_matches_grim_triggers_by_hand():
    market, high, low = ds.Bertrand().prepare(), 13, 1
    strategies = np.full((2, 15, 15), low)
    strategies[:, high, high] = high
    found = answer_to_cut(market, strategies, (high, high))
    profits = np.array([market.profit(price, market.weights) for price in range(15)])
    weights = 0.95 ** np.arange(200)
    cutting = profits[:, high].max() + weights[1:].sum() * profits[low, low]
    assert found["gain_from_cut"] == pytest.approx(
        cutting / (weights.sum() * profits[high, high]) - 1
    )
    assert (found["rival_1"], found["rival_2"]) == (0, market.grid[low] - market.grid[high])


def test_a_small_design_finds_collusion_and_writes_its_report(tmp_path):
    design = calvano2020.Design("small", 6, 500_000, 100_000, 2, 1000)
    found = calvano2020.plan(design=design).run(tmp_path)
    verdicts = dict(found.claims.select("claim", "verdict").iter_rows())
    assert verdicts["A price cut is punished."] == "holds"
    assert "Do other learners collude?" in found.report.read_text(encoding="utf-8")
