import numpy as np
import polars as pl
import pytest
from scipy import stats

import decisim as ds


class Table(ds.Model):
    """A small random problem, with one illegal action in each state."""

    problem: int = 0
    scale: float = 1.0
    offset: float = 0.0
    discount: float = 0.9

    def setup(self):
        rng = np.random.default_rng(self.problem)
        self.state, self.actions = {"place": ds.Integer(0, 4)}, 4
        self.odds = rng.dirichlet(np.full(5, 0.3), size=(5, 4))
        self.rewards = self.scale * rng.normal(size=(5, 4)) + self.offset

    def legal(self, state, action):
        return action != state.place % 4

    def step(self, state, action, chance):
        if action == state.place % 4:
            raise ValueError("planned an illegal action")
        reward = self.rewards[state.place, action]
        state.place = chance.pick(self.odds[state.place, action])
        return reward


def exact_values(model, horizon):
    values, legal = np.zeros(5), np.arange(4) != (np.arange(5) % 4)[:, None]
    for _ in range(horizon):
        by_action = np.where(legal, model.rewards + 0.9 * model.odds @ values, -np.inf)
        values = by_action.max(axis=1)
    return by_action


def chosen(reasons):
    return reasons.filter("chosen")["action"].item()


def test_it_picks_the_optimal_action_where_that_is_known():
    clear = far_sighted = 0
    for problem in range(20):
        model = Table(problem=problem)
        exact, myopic = exact_values(model.prepare(), 3), exact_values(model.prepare(), 1)
        for place in range(5):
            second, best = np.sort(exact[place])[-2:]
            if best - second > 0.2:  # Returns spread by about 1, so 20,000 of them resolve this.
                reasons = ds.why(model, "uct:horizon=3,width=20000", place=place)
                assert chosen(reasons) == exact[place].argmax()
                clear += 1
                far_sighted += exact[place].argmax() != myopic[place].argmax()
    assert clear > 50
    assert far_sighted > 5


@pytest.mark.parametrize("offset", [-100, 100])
def test_each_legal_action_is_tried_once_before_any_twice(offset):
    reasons = ds.why(Table(offset=offset), "uct:width=3", place=1)
    assert dict(reasons.select("action", "visits").rows()) == {0: 1, 2: 1, 3: 1}


def test_the_scale_of_rewards_changes_nothing():
    for problem in range(5):
        plain, scaled = (ds.why(Table(problem=problem, scale=scale)) for scale in (1, 1024))
        assert plain["visits"].to_list() == scaled["visits"].to_list()
        assert (1024 * plain["value"]).to_list() == scaled["value"].to_list()


@pytest.mark.parametrize(("wage", "action"), [(28, "reject"), (34, "reject"), (45, "accept")])
def test_the_same_kernel_searches_for_a_job(wage, action):
    for seed in range(10):
        reasons = ds.why("mccall", wage=wage, seed=seed)
        assert chosen(reasons) == action
        assert reasons["visits"].sum() == 1000


def accept_at_once(model, state, chance):
    return 0


def test_any_rule_can_finish_the_simulations():
    def value_of_waiting(planner):
        values = [ds.why("mccall", planner, wage=0, seed=seed)["value"][1] for seed in range(200)]
        return np.mean(values), stats.sem(values)

    mean, error = value_of_waiting(ds.UCT(width=2, rollout=accept_at_once))
    assert mean == pytest.approx(25 + 0.9 * 400, abs=4 * error)


def one_group(model, state):
    return 0


def test_grouping_puts_similar_outcomes_in_one_node():
    def nodes(**settings):
        simulation = ds.Simulation("forage", ds.UCT(horizon=2, **settings), agents=1, start="9,9")
        simulation.advance()
        return simulation.mechanisms[0].tree.size

    assert nodes(resolution=1000) == nodes(group=one_group) == 1 + 9
    assert nodes() > nodes(resolution=3) > 1 + 9


def populations(mechanism, **options):
    options = {"size": "15x15", "consumption": 2, "agents": 30, "steps": 25} | options
    return ds.run("forage", mechanism, **options).series.drop("mechanism")


@pytest.mark.parametrize("planner", ["uct", "uct-rivals"])
def test_senses_without_limits_change_nothing(planner):
    plain = populations(f"{planner}:width=20")
    assert populations(f"{planner}:width=20,sight=15,noise=0").equals(plain)
    assert not populations(f"{planner}:width=20,sight=0").equals(plain)
    assert not populations(f"{planner}:width=20,noise=3").equals(plain)


@pytest.mark.parametrize("planner", ["uct-rivals", "uct-announce"])
def test_a_planner_with_no_rivals_is_the_plain_one(planner):
    alone = {"agents": 1, "reproduction": False}
    assert populations(planner, **alone).equals(populations("uct:horizon=2,width=100", **alone))


def test_seeing_rivals_and_then_hearing_them_each_feed_more():
    planners = ["uct:horizon=2,width=100", "uct-rivals", "uct-announce"]
    runs = ds.run("forage", planners, size="14x14", agents=40, steps=300, runs=8).runs
    blind, seeing, hearing = (runs.filter(mechanism=name)["carrying_capacity"] for name in planners)
    assert stats.ttest_rel(seeing, blind).statistic > 3
    assert stats.ttest_rel(hearing, seeing).statistic > 3


def lone_stocks(shared, mechanism, runs):
    """The reference, and our final stocks by start and run."""
    reference = pl.read_csv(shared / "reference" / "forage_single_agent.csv")
    world = ds.Forage(map=shared / "maps/r25_i0.tif", consumption=2, agents=1, reproduction=False)
    starts = reference.filter(mechanism="greedy").select("start_column", "start_row").rows()
    results = [
        ds.run(world, mechanism, start=start, steps=200, runs=runs, seed=seed)
        for seed, start in enumerate(starts)
    ]
    stocks = np.array([result.runs["mean_stock"].fill_nan(0) for result in results])
    return reference.filter(mechanism=mechanism), stocks


def test_a_lone_planner_beats_greedy(shared):
    planner, greedy = (lone_stocks(shared, name, 10)[1].ravel() for name in ("uct", "greedy"))
    assert stats.ttest_rel(planner, greedy).statistic > 3  # Paired by start and seed.


@pytest.mark.parametrize("mechanism", ["random", "greedy", "uct-2014"])
def test_a_lone_forager_agrees_with_the_authors_program(shared, mechanism):
    reference, ours = lone_stocks(shared, mechanism, 6 if mechanism == "uct-2014" else 50)
    variance = ours.var(axis=1, ddof=1) * (1 / ours.shape[1] + 1 / reference["runs"].to_numpy())
    gap = ours.mean() - reference["mean_final_stock"].mean()
    assert abs(gap) < 3 * np.sqrt(variance.sum()) / len(ours)


def test_a_lone_lazy_forager_agrees_with_the_authors_program(shared):
    # Their `lazy` shuffles with a generator that it never seeds, so their runs from one start
    # share their luck. Only the starts are independent.
    reference, ours = lone_stocks(shared, "lazy", 20)
    assert abs(stats.ttest_rel(ours.mean(axis=1), reference["mean_final_stock"]).statistic) < 3


@pytest.mark.parametrize(("consumption", "step"), [(2, 80), (3, 160), (4, 300)])
def test_the_papers_planner_grows_as_in_the_authors_program(shared, consumption, step):
    reference = pl.read_csv(shared / "reference" / "forage_uct_population.csv")
    theirs = reference.filter(consumption=consumption, step=step)["population"].log()
    world = ds.Forage(map=shared / "maps/r25_i1.tif", consumption=consumption)
    ours = ds.run(world, "uct-2014", steps=step, runs=5).runs["final_population"].log()
    assert stats.ttest_ind(ours, theirs).pvalue > 0.01 / 3


def test_planners_count_what_a_subclass_adds_to_the_reward():
    class CostlyMoves(ds.Forage):
        move_cost: float = 0.0
        endowment, reproduction = 1000.0, False

        def step(self, state, action, chance):
            return ds.Forage.step(self, state, action, chance) - self.move_cost * (action != 0)

    free, costly, plain = runs = [
        ds.Simulation(model, "uct:width=50,horizon=2", size="9x9")
        for model in (
            CostlyMoves(),
            CostlyMoves(move_cost=50),
            ds.Forage(endowment=1000, reproduction=False),
        )
    ]
    for simulation in runs:
        simulation.advance(5)
    assert free.agents().equals(plain.agents())
    assert free.agents()["last_action"].sum() > 0 == costly.agents()["last_action"].sum()
