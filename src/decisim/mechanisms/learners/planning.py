"""`PlanningLearner`: a learner that also remembers its steps, and plans with that memory."""

from typing import Any, ClassVar, Literal

from decisim.core.mechanism import NO_PARENT
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.mechanisms.learners.backups import ExpectedBackup, SampledBackup
from decisim.mechanisms.learners.counts import Counts, DrawnCounts
from decisim.mechanisms.learners.labelled import Labelled, Quantity, from_counts
from decisim.mechanisms.learners.learner import Learner
from decisim.mechanisms.learners.replay import Replay, ReplayBackup
from decisim.native import python_only


class PlanningLearner(Learner):
    """Holds a `memory`, and a `planner` that backs up one remembered pair at a time."""

    personal_with_table: ClassVar[tuple[str, ...]] = (
        *Learner.personal_with_table,
        "planning",
        "curiosity",
    )
    memory_bytes: ClassVar[int] = 184  # with space for one successor
    _grid_parts = Learner._grid_parts | {"memory": Replay, "planner": ReplayBackup}
    _on_grids_only = Learner._on_grids_only | {"backup": "sampled"}
    _state_keys = {"memory": "memory", "backup": "planner"}

    planning: int = setting(50, "Planning updates for each real step", ge=0, le=1_000_000)
    backup: Literal["sampled", "expected"] = setting(
        "sampled", "Whether a planning update draws one successor or averages over all"
    )

    @python_only
    def make_memory(self, model: Model) -> Any:
        """The part that remembers steps.

        Args:
            model: The model, to read.
        """
        if self.sim_on_grids:
            return Replay(self.legal)
        kind = DrawnCounts if self.backup == "sampled" else Counts
        return kind(model.observations, model.action_count)

    def make_parts(self, model: Model) -> None:
        self.values, self.memory = self.make_values(model), self.make_memory(model)
        self.planner = self.make_backup(model)
        self.explorer = self.make_explorer(model)

    @python_only
    def make_backup(self, model: Model) -> Any:
        """The part that updates a value from the memory.

        Args:
            model: The model, to read.
        """
        if self.sim_on_grids:
            return ReplayBackup(self.values, self.memory, self.learning_rate)
        if self.backup == "expected":
            return ExpectedBackup(self.values, self.memory)
        return SampledBackup(self.values, self.memory, self.learning_rate)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        super().reserve(agents, ticks, transitions)
        # A step in a world is taken in a tick late, which adds one for each agent.
        steps = ticks + 1 if self.own_memory else transitions + agents
        self.memory.reserve(self.owners(agents)[1], steps)

    def assign_memory(self, agent: Any, parent: int) -> None:
        if self.own_memory and self.inherit and parent != NO_PARENT:
            self.memory.copy(parent, agent.memory)
        elif self.own_memory:
            self.memory.wipe(agent.memory)

    @python_only
    def belief(self, what: Quantity = "reward", agent: int | None = None) -> Labelled:
        """What is remembered of each pair: `visits`, mean `reward` or odds of `successors`.

        Args:
            what: "visits", "reward" or "successors".
            agent: The number of the agent whose memory it is; by default the first.
        """
        self._require_table("belief")
        return from_counts(self.memory, self.member(agent).memory, what, self._model)
