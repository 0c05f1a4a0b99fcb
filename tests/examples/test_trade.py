import runpy
from pathlib import Path

import pytest

import decisim as ds

EXAMPLE = Path(__file__).parents[2] / "examples" / "trade.py"
SETTINGS = {"farmers": 6, "weavers": 4, "harvest": 30, "weave": 10, "taste": 0.4, "lot": 0.05}
GRAIN, CLOTH = 6 * 30 + 4, 6 + 4 * 10


@pytest.fixture(scope="module")
def trade():
    return runpy.run_path(str(EXAMPLE))["Trade"]


def utilities(run):
    traders = run.agents().sort("agent")
    return traders["grain"] ** 0.6 * traders["cloth"] ** 0.4


@pytest.mark.parametrize("mechanism", ["rule", "weaver=q-learning"])
def test_trade_conserves_both_goods_and_pays_each_side_its_gain(trade, mechanism):
    run = ds.Simulation(trade, mechanism, **SETTINGS)
    run.advance(10)
    before = utilities(run)
    run.advance()
    traders, gains = run.agents().sort("agent"), utilities(run) - before
    assert traders.select("grain", "cloth").sum().row(0) == pytest.approx((GRAIN, CLOTH))
    assert traders["last_reward"].to_list() == pytest.approx(gains.to_list())
    assert gains.min() >= 0
    assert gains.max() > 0


def test_deals_in_pairs_end_at_the_competitive_price(trade):
    run = ds.run(trade, "rule", steps=1000, **SETTINGS).runs
    # A deal stops paying once the two sides' values are about one lot's effect apart.
    assert run["mean_price"][0] == pytest.approx(0.4 / 0.6 * GRAIN / CLOTH, rel=0.05)
    assert run["efficiency"][0] == pytest.approx(1, abs=1e-3)
