"""A single agent's policy over the optimal one, and its values over the true ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from bokeh.events import Tap
from bokeh.models import BasicTicker, GlyphRenderer, PlainText, Range1d, UIElement
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.exact.chain import Chain
from decisim.exact.optimum import Optimum
from decisim.exact.remembered import optimum_of
from decisim.exact.tables import NotSolvable, Tables
from decisim.explorer.charts import REFERENCE_LINE, Updates, chart, data, hover, source
from decisim.explorer.panels.base import Panels
from decisim.explorer.run import Floats, Run
from decisim.explorer.templating import html
from decisim.views.real_policies import REACHED
from decisim.views.style import OPTIMAL, Style

_MOST_PAIRS, _MOST_MARKS, _MOST_EPISODE_STEPS = 1_000_000, 5000, 200
_NOTE = (
    "Above: a dot's area is the chance of the action. The policy never reaches an unshaded state, "
    "so its choice there costs nothing. Below: what a learner believes each state is worth, over "
    "its true value. A planner has no such tables: click its panel for its last decision."
)


@dataclass
class _Marks:
    reached: GlyphRenderer
    optimal: GlyphRenderer
    chosen: GlyphRenderer
    true_values: GlyphRenderer
    beliefs: GlyphRenderer
    policy: Floats | tuple[()] = ()  # the last one drawn


class PolicyPanels(Panels):
    numbers = ("regret",)
    height_per_width = 2.0

    @staticmethod
    def suits(model: Model) -> bool:
        return _optimum(model) is not None

    def build(self, runs: Sequence[Run]) -> list[list[UIElement]]:
        model = runs[0].simulation.model
        fields = {name: field for name, field in model.space.integers.items() if field.size > 1}
        self._x_label = next(iter(fields)) if len(fields) == 1 else "state number"
        first = fields[self._x_label].low if len(fields) == 1 else 0
        self._x = np.arange(float(model.space.size)) + first
        self._labels = labels = [str(a) if isinstance(a, tuple) else a for a in model.labels()]
        self._is_named = isinstance(labels[0], str)
        self._y = np.array(range(len(labels)) if self._is_named else labels, dtype=float)
        margin = max(0.5 * np.ptp(self._y[:2]), 0.04 * np.ptp(self._y)) or 0.5
        ends = self._y[0] - margin, self._y[-1] + margin
        self._actions = Range1d(*(ends[::-1] if self._is_named else ends))
        self._states, self._values = Range1d(self._x[0] - 0.5, self._x[-1] + 0.5), Range1d()
        self._size = float(np.clip(180 / max(len(self._x), len(labels)), 3.5, 7))
        self._solved: Model | None = None
        self._marks: list[_Marks] = []
        entries = [("optimal", OPTIMAL, ""), ("reached (darker: more often)", REACHED, "")]
        self.key = html("key", entries, _NOTE)
        return [self._plots(index, style) for index, style in enumerate(self.styles)]

    def _plots(self, index: int, style: Style) -> list[UIElement]:
        name, states = self._x_label, self._states
        policy = chart("policy", "", "action", x_range=states, y_range=self._actions)
        values = chart("values", name, "value", x_range=states, y_range=self._values)
        policy.ygrid.visible = False
        for axis in (policy.xaxis, values.xaxis):
            axis.ticker = BasicTicker(desired_num_ticks=4, min_interval=1)
        for axis in (policy.yaxis, values.yaxis):
            axis.ticker = BasicTicker(desired_num_ticks=4)
        if self._is_named:
            policy.yaxis.axis_label = None
            policy.yaxis.ticker = list(range(len(self._labels)))
            policy.yaxis.major_label_overrides = {
                place: PlainText(label) for place, label in enumerate(self._labels)
            }
        dots = {"fill_color": style.colour, "line_color": None}
        marks = _Marks(
            policy.vstrip(
                source=source("x0", "x1", "x", "share", "alpha"),
                fill_color=REACHED,
                fill_alpha="alpha",
                line_color=None,
                name="reached",
            ),
            policy.scatter(
                source=source("x", "y"),
                marker="square",
                size=self._size + 2,
                color=OPTIMAL,
                name="optimal",
            ),
            policy.scatter(source=source("x", "y", "size", "chance"), size="size", **dots),
            values.line(source=source("x", "y"), **REFERENCE_LINE),
            values.scatter(source=source("x", "y"), size=4, name="beliefs", **dots),
        )
        hover(policy, marks.reached, {name: "@x{0}", "share of steps": "@share{0.0%}"})
        hover(policy, marks.chosen, {"chance": "@chance{0.0%}"}, attachment="above")
        hover(values, marks.true_values, {name: "@x{0}", "true value": "@y"}, mode="vline")
        hover(values, marks.beliefs, {"believed value": "@y"}, attachment="above")
        policy.on_event(Tap, partial(self._on_click, index))
        self._marks.append(marks)
        return [policy, values]

    def _on_click(self, index: int, tap: Tap) -> None:
        self.follow(index, 0)

    def read(self, runs: Sequence[Run]) -> Updates:
        model = runs[0].simulation.model
        optimum = _optimum(model)
        updates = [] if model is self._solved else self._read_optimum(optimum)
        self._solved = model  # Only a shift changes the optimum.
        for run, marks in zip(runs, self._marks, strict=True):
            policy = run.scores.policy_columns().get("probability") if optimum else None
            if optimum and policy is not None and not np.array_equal(policy, marks.policy):
                marks.policy = policy
                updates += self._read_policy(marks, optimum.tables, model, policy)
            mechanism = run.simulation.mechanisms[0]
            if hasattr(mechanism, "q_table") and not model.defines("observe"):
                beliefs = np.fmax.reduce(np.asarray(mechanism.q_table()), axis=-1).ravel()
                updates.append(data(marks.beliefs, x=_some(self._x), y=_some(beliefs)))
        return updates

    def _read_optimum(self, optimum: Optimum | None) -> Updates:
        updates: Updates = []
        for marks in self._marks:
            marks.policy = ()
            if optimum is None:  # A shift has made the model too hard to solve.
                stale = marks.reached, marks.optimal, marks.chosen, marks.true_values
                updates += [
                    data(each, **dict.fromkeys(each.data_source.data, ())) for each in stale
                ]
                continue
            best = _some(np.flatnonzero(optimum.is_optimal()))
            updates += [
                data(marks.optimal, **self._places(optimum.tables, best)),
                data(marks.true_values, x=_some(self._x), y=_some(optimum.values)),
                (self._values, _without_outliers(optimum.values)),
            ]
        return updates

    def _read_policy(self, marks: _Marks, tables: Tables, model: Model, policy: Floats) -> Updates:
        chosen = _some(np.flatnonzero(policy))
        chances = policy[chosen]
        shares = shares_of_steps(tables, policy, model.horizon or model.episode_length)
        reached = _some(np.flatnonzero(shares))
        x, share = self._x[reached], shares[reached]
        alpha = 0.18 + 0.6 * np.sqrt(share / share.max())
        sizes = self._size * np.sqrt(chances)
        return [
            data(marks.chosen, **self._places(tables, chosen), size=sizes, chance=chances),
            data(marks.reached, x0=x - 0.5, x1=x + 0.5, x=x, share=share, alpha=alpha),
        ]

    def _places(self, tables: Tables, pairs: NDArray[np.intp]) -> dict[str, Floats]:
        return {"x": self._x[tables.pair_state[pairs]], "y": self._y[tables.pair_action[pairs]]}


def _optimum(model: Model) -> Optimum | None:
    if not 0 < model.space.size * model.action_count <= _MOST_PAIRS:
        return None
    try:
        return optimum_of(model, patient=False)
    except NotSolvable:
        return None


def shares_of_steps(tables: Tables, policy: Floats, steps: int) -> Floats:
    """The share of an episode's steps that a policy, given by pair, spends in each state."""
    chain, present = Chain.of_weights(tables, policy), tables.start
    total = np.zeros(tables.states)
    for _ in range(min(steps, _MOST_EPISODE_STEPS)):
        total += present
        present = (present @ chain.choice @ chain.moves)[:-1]
    if steps > _MOST_EPISODE_STEPS:  # The long run stands in for the rest of a long episode.
        total += (steps - _MOST_EPISODE_STEPS) * present.sum() * chain.stationary()
    return np.asarray(total / total.sum())


def _without_outliers(values: Floats) -> dict[str, float]:
    """An axis from 0, where beliefs start. One very bad state would flatten all the others."""
    values = np.append(values[np.isfinite(values)], 0)
    low, high = np.quantile(values, [0.25, 0.75])
    usual = values[np.abs(values - np.median(values)) <= (10 * (high - low) or np.inf)]
    start, end = min(usual.min(), 0), max(usual.max(), 0)
    margin = 0.12 * (end - start or 1)
    return {"start": start - margin, "end": end + margin}


def _some(values: NDArray[Any]) -> NDArray[Any]:
    return values[:: 1 + len(values) // _MOST_MARKS].copy()
