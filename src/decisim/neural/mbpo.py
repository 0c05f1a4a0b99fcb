"""Model-based policy optimisation (Janner et al. 2019)."""

import importlib.util
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.policy import Policy, Steps
from decisim.core import needs
from decisim.core.action_space import real_actions_of
from decisim.core.axes import Axes, feature_fields
from decisim.core.mechanism import Task
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.errors import InputError, RunError
from decisim.neural.actor_critic import ActorCritic
from decisim.neural.ensemble import POOL, Ensemble
from decisim.neural.networks import Floats
from decisim.neural.replay import Transitions, replay_records
from decisim.neural.rollouts import imagined_steps

MAX_LISTED_ACTIONS = 500
MAX_FEATURES = 1000
MAX_POLICIES = 256  # at the start of a run
_POLICIES_A_ROUND = 16  # More take turns, so that a round's cost is bounded.
_MOST_PATIENCE = 0.999  # Critics need a discount below 1.
_LARGEST = 1e18  # whose square still fits in 32 bits
_NOBODY = -1


class MBPO(Policy):
    """Learns an ensemble of models, and trains a soft actor-critic on short rollouts in them."""

    name = "mbpo"
    sees_vectors = True
    function: ClassVar[None] = None  # type: ignore[misc]
    strict: ClassVar[bool] = False  # type: ignore[misc]
    _state_keys = {
        "beliefs": "_beliefs",
        "policies": "_policies",
        "owners": "_owners",
        "replay": "_replay",
        "stored": "_stored",
        "waited": "_waited",
        "rounds": "_rounds",
        "chosen": "_chosen",
    }

    shared: Literal["all", "memory", "nothing"] = setting(
        "all", "One ensemble and policy; one ensemble and a policy each; or nothing"
    )
    agents: int = setting(1, "Agents that take turns in a single-agent model", ge=1, le=10_000)
    members: int = setting(5, "Learned models in the ensemble", ge=1, le=64)
    depth: int = setting(5, "Steps in an imagined rollout; 0 uses real steps only", ge=0, le=100)
    neurons: int = setting(64, "In each of a network's two hidden layers", ge=1, le=1024)
    updates: int = setting(10, "Actor-critic updates for each step, or tick", ge=1, le=100)
    model_updates: int = setting(5, "Updates of the ensemble, likewise", ge=1, le=100)
    interval: int = setting(25, "Steps, or ticks, between rounds of training", ge=1, le=1000)
    warmup: int = setting(100, "Real steps that are needed before any training", ge=1)
    learning_rate: float = setting(0.003, "Adam's step size", gt=0)
    capacity: int = setting(100_000, "The most real steps that are remembered", ge=1)
    patience: float | None = setting(
        None, "Its discount; the model's if none", ge=0, le=_MOST_PATIENCE
    )

    def check(self) -> None:
        if self.capacity < self.warmup:
            raise InputError(f"{self.name}: `capacity` must be at least `warmup`.")

    def refusal(self, model: Model) -> str | None:
        start = f"{self.name} cannot run on {model.name}: it needs"
        for module in ("jax", "optax"):
            if importlib.util.find_spec(module) is None:
                return f"{start} {module}, which is not installed. Run: pip install 'decisim[mbpo]'"
        if not model.real_actions and model.action_count > MAX_LISTED_ACTIONS:
            return f"{start} real actions, or at most {MAX_LISTED_ACTIONS} listed ones."
        return super().refusal(model)

    def population(self) -> int:
        return self.agents

    def setup(self, task: Task) -> None:
        model = task.model
        if self.shared != "all" and task.agents > MAX_POLICIES:
            raise InputError(
                f"{self.name} keeps at most {MAX_POLICIES} policies, and there are "
                f"{task.agents:,} agents. Use shared=all, or fewer agents."
            )
        if len(self.observation_names) > MAX_FEATURES:
            raise InputError(
                f"{self.name} takes at most {MAX_FEATURES:,} numbers in an observation, not "
                f"{len(self.observation_names):,}. Lower `sight`, or give the model `features`."
            )
        self._axes = real_actions_of(model).axes
        sizes = len(self.observation_names), len(self._axes) or model.action_count
        is_listed = not model.real_actions
        self._ensemble = Ensemble(*sizes, is_listed, self.members, self.neurons)
        self._learner = ActorCritic(*sizes, is_listed, self.neurons)
        patience = model.discount if self.patience is None else self.patience
        self._discount = min(patience, _MOST_PATIENCE)
        self._log_shifts = _log_shifts(model, self.observation_names)
        # What is private has a row for each slot, and `_owners` says whose it is now.
        self._beliefs = self._ensemble.initial(self.rng)[np.newaxis]
        self._policies = self._learner.initial(self.rng)[np.newaxis]
        self._owners = np.full(1, _NOBODY)
        self._replay = replay_records(*sizes, is_listed)
        self._chosen = np.zeros((0, sizes[1]), dtype=np.float32)
        self._stored = self._waited = self._rounds = 0

    # Acting.

    def act(
        self, observations: NDArray[Any], legal: NDArray[np.bool_], agents: NDArray[np.int64]
    ) -> NDArray[Any]:
        seen, choose = self._features(observations), self._learner.choose
        if self.shared == "all":
            self._chosen = choose(self._policies[0], seen, legal, self.rng)
        else:
            self._welcome_new(agents)
            self._chosen = np.vstack(
                [
                    choose(self._policies[slot], seen[[row]], legal[[row]], self.rng)
                    for row, slot in enumerate(self._last_slots)
                ]
            )
        return self._actions(self._chosen)

    def exploit(self, observations: NDArray[Any], legal: NDArray[np.bool_]) -> NDArray[Any]:
        """Where policies are private, the first agent's."""
        seen = self._features(observations)
        return self._actions(self._learner.choose(self._policies[0], seen, legal, None))

    def _features(self, observations: NDArray[Any]) -> Floats:
        seen = np.array(observations, dtype=float)
        for column, shift in self._log_shifts.items():
            seen[:, column] = np.log(np.maximum(seen[:, column] + shift, 1e-300))
        return self._narrowed(seen, self.observation_names)

    def _narrowed(self, values: NDArray[np.float64], names: list[str]) -> Floats:
        if not (fits := abs(values) < _LARGEST).all():
            row, column = np.argwhere(~fits)[0]
            raise RunError(
                f"{self.name}: `{names[column]}` has reached {values[row, column]:g}, which its "
                "networks cannot take. Bound it in the model, or give it smaller units."
            )
        return values.astype(np.float32)

    def _actions(self, chosen: Floats) -> NDArray[Any]:
        if self._learner.is_listed:
            return np.asarray(chosen.argmax(axis=1))
        low, high = self._axes["low"], self._axes["high"]
        return np.asarray(low + (chosen + 1) / 2 * (high - low))

    def _welcome_new(self, agents: NDArray[np.int64]) -> None:
        """A child starts with a copy of its parent's networks, and any other with new ones."""
        is_private, slots = self.shared == "nothing", self._last_slots
        if (more := slots.max() + 1 - len(self._owners)) > 0:
            self._owners = np.append(self._owners, np.full(more, _NOBODY))
            self._policies = np.append(self._policies, np.zeros(more, self._policies.dtype))
            if is_private:
                self._beliefs = np.append(self._beliefs, np.zeros(more, self._beliefs.dtype))
        for row in np.flatnonzero(self._owners[slots] != agents):
            slot = slots[row]
            parent = self.crowd.agents["parent"][self.turns["row"][slot]]
            known = np.flatnonzero((self._owners == parent) & (parent != _NOBODY))
            kept = (self._policies, self._learner.initial), (self._beliefs, self._ensemble.initial)
            for records, initial in kept[: 1 + is_private]:
                records[slot] = records[known[0]] if len(known) else initial(self.rng)
            self._owners[slot] = agents[row]

    # Learning.

    def update(self, steps: Steps) -> None:
        self._remember(steps)
        self._waited += len(steps.agents) if self.in_episodes and self.shared == "all" else 1
        while self._waited >= self.interval:
            self._waited -= self.interval
            self._train(self._last_slots[~steps.terminated | self.in_episodes])

    def _remember(self, steps: Steps) -> None:
        """It learns from the action that it chose, so a replacement is part of the dynamics."""
        new = np.zeros(len(steps.agents), self._replay.dtype)
        new["agent"], new["actions"] = steps.agents, self._chosen
        new["observations"] = new["next_observations"] = self._features(steps.observations)
        goes_on, new["terminated"] = ~steps.terminated, steps.terminated
        new["next_observations"][goes_on] = self._features(steps.next_observations[goes_on])
        new["rewards"] = self._narrowed(steps.rewards[:, np.newaxis], ["reward"])[:, 0]
        if self._learner.is_listed:
            new["legal"], new["next_legal"] = steps.legal, steps.next_legal
        new = new[-self.capacity :]
        if (needed := min(self._stored + len(new), self.capacity)) > len(self._replay):
            more = min(2 * needed, self.capacity) - len(self._replay)
            self._replay = np.append(self._replay, np.zeros(more, new.dtype))
        self._replay[(self._stored + np.arange(len(new))) % self.capacity] = new
        self._stored += len(new)

    def _train(self, living: NDArray[np.int64]) -> None:
        """One round: the ensemble learns from real steps, and then each policy from it."""
        slots = [0] if self.shared == "all" else living.tolist()
        if len(slots) > _POLICIES_A_ROUND:
            slots = np.roll(slots, -self._rounds * _POLICIES_A_ROUND)[:_POLICIES_A_ROUND].tolist()
        self._rounds += 1
        replay = self._replay[: self._stored]
        if self.shared != "nothing":
            self._train_on(replay, self._beliefs[0], slots)
            return
        for slot in slots:
            own = replay[replay["agent"] == self._owners[slot]]
            self._train_on(own, self._beliefs[slot], [slot])

    def _train_on(self, replay: NDArray[np.void], belief: Any, slots: list[int]) -> None:
        if len(replay) < self.warmup:
            return
        rng, rate, updates = self.rng, self.learning_rate, self.updates * self.interval
        if len(replay) > POOL:
            replay = replay[rng.choice(len(replay), POOL, replace=False)]
        real = Transitions.of(replay)
        if self.depth:
            self._ensemble.train(belief, real, self.model_updates * self.interval, rate, rng)
            self._check_finite(belief, "ensemble")
        for policy in (self._policies[slot] for slot in slots):
            steps = imagined_steps(
                self._ensemble, belief, self._learner, policy, real, self.depth, updates, rng
            )
            self._learner.train(policy, real, steps, updates, rate, self._discount, rng)
            self._check_finite(policy, "actor-critic")

    def _check_finite(self, record: Any, part: str) -> None:
        if not (np.isfinite(record["weights"]).all() and np.isfinite(record["variance"]).all()):
            raise RunError(
                f"{self.name}: the {part} diverged after {self._stored:,} real steps, and its "
                f"weights are not finite. Lower `learning_rate`, which is {self.learning_rate:g}."
            )


def _log_shifts(model: Model, names: list[str]) -> dict[int, float]:
    """For each column on a log scale, what is added before its log is taken."""
    fields = feature_fields(model)
    if not needs.EPISODES.met_by(model):
        fields = {f"features().{name}": each for name, each in fields.items()} | model.space.fields
    axes = zip(fields, Axes(fields, [0] * len(fields)).axes, strict=True)
    return {
        names.index(n): float(axis["shift"]) for n, axis in axes if axis["is_log"] and n in names
    }
