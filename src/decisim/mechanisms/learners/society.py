"""`Society`: who belongs to which channel, who hears whom, and who lies."""

import ast
import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from decisim.core.mechanism import NO_PARENT
from decisim.core.model import Model
from decisim.errors import InputError, unknown
from decisim.native import Compiled, outlined, python_only, records, resized

ANY = -1
_NEVER = 2**62


def _read_hearing(value: Any) -> Any:
    try:
        weights = np.array(ast.literal_eval(value) if isinstance(value, str) else value, float)
    except (ValueError, TypeError, SyntaxError, RecursionError):
        weights = np.zeros(0)
    if weights.ndim not in (0, 2):
        raise ValueError("write one number, or a square matrix such as [[1,0.5],[0,1]]")
    if not ((weights >= 0) & (weights <= 1)).all():
        raise ValueError("each weight should be from 0 to 1")
    return weights.tolist()


Hearing = Annotated[float | list[list[float]], BeforeValidator(_read_hearing)]


def hearing_matrix(hearing: float | list[list[float]], channels: int) -> NDArray[np.float64]:
    """The weight that the row's channel gives to a report from the column's."""
    if isinstance(hearing, float):
        return np.where(np.eye(channels, dtype=bool), 1.0, hearing)
    matrix = np.array(hearing)
    if matrix.shape != (channels, channels):
        raise InputError(
            f"aco: the hearing matrix is {matrix.shape[0]}×{matrix.shape[1]}, but channels="
            f"{channels} needs {channels}×{channels}: a row for each listener, a column for each "
            "speaker."
        )
    return matrix


def action_place(label: str | float | None, model: Model) -> int:
    """The place of the action with this name or value, or `ANY` for none."""
    if label is None:
        return ANY
    names = [f"{each:g}" if isinstance(each, float) else str(each) for each in model.labels()]
    typed = f"{label:g}" if isinstance(label, float) else label
    if typed not in names:
        raise unknown(f"{model.name} action", typed, names[:50])
    return names.index(typed)


class Society(Compiled):
    """Holds a generation's reports until they are delivered."""

    _state_keys = {
        "roles": "roles",
        "reports": "reports",
        "filed": "filed",
        "delivered": "delivered",
    }

    def __init__(self, colony: Any, model: Model) -> None:
        self.weights = hearing_matrix(colony.hearing, colony.channels)
        self.liars, self.conceals = colony.liars, colony.lie == "conceal"
        self.exaggeration, self.lie_offset = colony.exaggeration, colony.lie_offset
        self.lying_channel = ANY if colony.liar_channel is None else colony.liar_channel
        self.topic = action_place(colony.lie_about, model)
        self.first_lie = colony.lies_from + 1
        self.last_lie = _NEVER if colony.lies_until is None else colony.lies_until
        self.roles = records(0, channel=int, lies=bool)
        self.reports = records(
            0, channel=int, seen=int, action=int, after=int, paid=float, told=float, heard=bool
        )
        self.filed = self.delivered = 0

    @python_only
    def reserve(self, agents: int, reports: int) -> None:
        if agents > len(self.roles):
            self.roles = resized(self.roles, agents)
        if reports > len(self.reports):
            self.reports = resized(self.reports, reports)

    def join(self, agent: int, parent: int) -> int:
        """Give an agent its role, and return its channel. Children take after their parents."""
        role = self.roles[agent]
        if parent == NO_PARENT:
            rank, role.channel = divmod(agent, len(self.weights))
            # Liars are spread evenly, so that each channel has the nearest whole number of them.
            due = math.floor((rank + 1) * self.liars + 0.5) > math.floor(rank * self.liars + 0.5)
            role.lies = due and self.lying_channel in (ANY, role.channel)
        else:
            role.channel, role.lies = self.roles[parent].channel, self.roles[parent].lies
        return int(role.channel)

    def is_lying(self, agent: int, action: int, now: int) -> bool:
        if not self.roles[agent].lies:
            return False
        return self.first_lie <= now <= self.last_lie and self.topic in (ANY, action)

    def distorted(self, reward: float) -> float:
        return float(reward + self.exaggeration * abs(reward) + self.lie_offset)

    def file(self, agent: int, seen: int, action: int, reward: float, after: int) -> Any:
        """A true report, which the caller may still change."""
        report = self.reports[self.filed]
        self.filed += 1
        report.channel, report.seen, report.action = self.roles[agent].channel, seen, action
        report.after, report.paid, report.told, report.heard = after, reward, reward, True
        return report

    @outlined
    def deliver(self, memory: Any, listener: int, now: int) -> int:
        """Add what a channel hears to its memory. Returns how many steps its own members made."""
        steps = 0
        for number in range(self.filed):
            report = self.reports[number]
            weight = self.weights[listener, report.channel]
            steps += report.channel == listener
            if report.heard and weight > 0:
                seen, action = report.seen, report.action
                memory.add(listener, seen, action, report.told, report.after, weight, now)
        return steps
