"""`Likelihood`: how well a mechanism with given values explains a table of choices."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from cachetools import LRUCache

from decisim.catalog.composition import Composition
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model, building
from decisim.data.choices import Choices
from decisim.errors import InputError
from decisim.exact.tables import Floats, Indices
from decisim.fitting.episodes import with_ages
from decisim.fitting.free import applied
from decisim.fitting.odds import Odds
from decisim.fitting.replay import Replay
from decisim.fitting.situations import distinct, legal_actions
from decisim.mechanisms.learners.learner import Learner
from decisim.native.origin import is_ours

LAPSES = "lapses"
_FEWEST_CLUSTERS, _MOST_CLUSTERS = 10, 1000
_TINY = 1e-300  # Softmax rounds far smaller chances to 0.


def clusters_of(choices: Choices) -> tuple[Indices, Indices]:
    """Each row's cluster and each cluster's first agent: agents, or stretches if those are few."""
    lengths = np.diff(choices.first_row)
    agents = np.repeat(np.arange(len(lengths)), lengths)
    if len(lengths) >= _FEWEST_CLUSTERS:
        return agents % _MOST_CLUSTERS, np.arange(min(len(lengths), _MOST_CLUSTERS))
    stretch = (
        (np.arange(len(agents)) - choices.first_row[agents]) * _FEWEST_CLUSTERS // lengths[agents]
    )
    return agents * _FEWEST_CLUSTERS + stretch, np.repeat(np.arange(len(lengths)), _FEWEST_CLUSTERS)


class _Models:
    """Builds each trial's model. If only real numbers differ, it changes the last one in place."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._given: dict[str, Any] = {}
        self._stored: dict[str, Any] = {}
        self.model: Model

    def update(self, model: Model) -> bool:
        """Whether anything has changed."""
        if self._stored and model.settings() == self._given:
            return False
        with building(model):
            fresh = model._set_up(self._seed)
            stored, before = {n: v for n, v in vars(fresh).items() if n != "_values"}, self._stored
            changed = [name for name in stored if not _is_same(stored[name], before.get(name))]
            is_small = stored.keys() == before.keys() and "discount" not in changed
            self._given, self._stored = {}, {}
            if (
                is_small
                and all(type(stored[n]) is type(before[n]) is float for n in changed)
                and self.model._numba_type_.fields.keys() >= set(changed)
            ):
                for name in changed:
                    self.model._store(name, stored[name], assigned=False)
                vars(self.model).pop("_optimum", None)
                vars(self.model)["_values"] = vars(fresh)["_values"]
            else:
                fresh._declare()
                self.model = fresh._compile(fresh.interpreted)
        self._given, self._stored = model.settings(), stored
        return True


def _is_same(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, np.ndarray):
        return one is not other and one.dtype == other.dtype and np.array_equal(one, other)
    try:
        return bool(one == other)
    except ValueError:  # It holds arrays.
        return False


class Likelihood:
    """`by_cluster` gives it for any values of the free parameters, `lapses` among them."""

    def __init__(
        self,
        model: Model,
        composition: Composition,
        start: Mapping[str, float],
        choices: Choices,
        searches: int,
        seed: int,
    ) -> None:
        self._given, self._models, self._choices = (model, composition), _Models(seed), choices
        self._last: tuple[Any, Floats] | None = None
        self._memo: LRUCache[Any, Floats] = LRUCache(2000)
        mechanism, _ = self._trial(start)
        built, known = self._models.model, choices.is_known
        if reason := mechanism.refusal(built):
            raise InputError(reason)
        ages = with_ages(built, choices).ages if built.horizon else None
        firsts, self._numbers = distinct(built, choices.states, ages)
        self._states = choices.states[firsts]
        self._clusters, self.agent_of_cluster = clusters_of(choices)
        self._replay = self._odds = None
        if isinstance(mechanism, Learner):
            self._replay, self._rows = (
                Replay(built, mechanism, choices, seed),
                np.flatnonzero(known),
            )
            self._counts: Any = np.ones(1)
        else:  # Equal choices in one cluster are priced once.
            at = np.zeros(len(firsts), dtype=int) if ages is None else ages[firsts]
            self._odds = Odds(self._states, at, searches, seed)
            keys = (
                self._clusters * len(firsts) + self._numbers
            ) * built.action_count + choices.actions
            _, rows, self._counts = np.unique(keys[known], return_index=True, return_counts=True)
            self._rows = np.flatnonzero(known)[rows]
        self._cells = self._numbers[self._rows], choices.actions[self._rows]
        self._clusters = self._clusters[self._rows]
        self.needs_lapses = self._never_errs(start, mechanism)

    @property
    def notes(self) -> list[str]:
        return self._replay.notes if self._replay else []

    def _trial(self, values: Mapping[str, float]) -> tuple[Mechanism, bool]:
        model, composition = applied(values, *self._given)
        if is_new := self._models.update(model):
            self._legal: Any = None
        return composition.groups[0].mechanism, is_new

    def _legal_actions(self) -> Any:
        if self._legal is None:
            self._legal = legal_actions(self._models.model, self._states)
        return self._legal

    def _never_errs(self, start: Mapping[str, float], mechanism: Mechanism) -> bool:
        settings = mechanism.settings()
        if settings.get("temperature") or (self._replay and self._is_plain(mechanism)):
            self.odds(
                start, False
            )  # Any fault at the start is raised, and not taken for a bad trial.
            return not (settings.get("temperature") or settings["exploration"])
        odds = self.odds(start)
        legal = (
            self._legal_actions()[self._numbers[self._rows]]
            if self._replay
            else self._legal_actions()
        )
        is_sampled = self._odds is not None and self._odds.is_sampled
        return is_sampled or bool((odds[self._rows] if self._replay else odds)[legal].min() == 0)

    @staticmethod
    def _is_plain(learner: Any) -> bool:
        is_usual = type(learner).choose is Learner.choose and is_ours(type(learner))
        return is_usual and learner.settings().get("exploration") is not None

    def odds(self, values: Mapping[str, float], whole: bool = True) -> Floats:
        """Without lapses: by row for a learner, and otherwise by different state."""
        mechanism, is_new = self._trial({k: v for k, v in values.items() if k != LAPSES})
        if self._replay:
            return self._replay.odds(self._models.model, mechanism, is_new, whole)  # type: ignore[arg-type]
        assert self._odds
        return self._odds.of(self._models.model, mechanism)

    def expected(self, values: Mapping[str, float], weights: Floats) -> Floats:
        """By row, the mean of each column of `weights`, which has a number for each action."""
        odds, legal, lapses = self.odds(values), self._legal_actions(), values.get(LAPSES, 0.0)
        blind = (legal @ weights / legal.sum(axis=1, keepdims=True))[self._numbers]
        own = odds @ weights if self._replay else (odds @ weights)[self._numbers]
        return np.asarray((1 - lapses) * own + lapses * blind)

    def by_cluster(self, values: Mapping[str, float]) -> Floats:
        """It is −∞ at values that the model or the mechanism refuses."""
        if (key := tuple(values.items())) not in self._memo:
            try:
                self._memo[key] = self._summed(values)
            except InputError:
                self._memo[key] = np.full(len(self.agent_of_cluster), -math.inf)
        return self._memo[key]

    def _summed(self, values: Mapping[str, float]) -> Floats:
        own = tuple(item for item in values.items() if item[0] != LAPSES)
        if not (self._last and self._last[0] == own):
            self._last, odds = None, self.odds(values, False)
            self._last = own, odds[self._rows, 0] if self._replay else odds[self._cells]
        chances = self._last[1]
        if lapses := values.get(LAPSES):
            legal = self._legal_actions()
            blind = legal[self._cells] / legal.sum(axis=1)[self._cells[0]]
            chances = (1 - lapses) * chances + lapses * blind
        logs = self._counts * np.log(np.maximum(chances, _TINY))
        return np.asarray(np.bincount(self._clusters, logs, len(self.agent_of_cluster)), float)
