"""Why an agent did what it did, as HTML."""

from typing import Any

from decisim.core import needs
from decisim.core.presentation import Presentation
from decisim.errors import InputError
from decisim.explorer.templating import html
from decisim.simulation.simulation import Simulation

_MOST_ROWS = 12
_PLANNERS_TABLE = (
    "Its last decision, with the choice in bold. Visits: the simulations that began with the "
    "action. Value: their mean total reward."
)


def reasons_html(simulation: Simulation, agent: int, colour: str) -> str:
    agents = simulation.agents().filter(agent=agent)
    if agents.is_empty():
        return html("reasons", f"Agent {agent} is not alive.", {}, [], [], colour, "")
    who = agents.row(0, named=True)
    model = simulation.model
    fields = needs.kinds_of(model).get(who.get("kind", ""), model).space.fields
    state = {name: who.get(f"state_{name}", who.get(name)) for name in fields}
    for name, names in Presentation.of(type(model)).categories.items():
        if name in state:
            state[name] = dict(enumerate(names)).get(state[name], state[name])  # type: ignore[arg-type]
    rows: list[dict[str, Any]] = []
    try:
        reasons = simulation.why(agent)
    except InputError as error:
        columns, note = [], str(error)
    else:
        columns = [name for name in reasons.columns if name != "chosen"]
        order = [name for name in ("chosen", "value") if name in reasons]
        rows = (reasons.sort(order, descending=True) if order else reasons).to_dicts()
        note = _PLANNERS_TABLE if {"visits", "value"} <= {*columns} else ""
        if len(rows) > _MOST_ROWS:
            note += f" {len(rows) - _MOST_ROWS:,} more rows are not shown."
        note = note if rows else "It has made no decision yet."
    group = who["group"]
    if "kind" in who:
        group = f"{who['kind']}, {group.removeprefix(who['kind'] + '=')}"
    heading = f"Agent {agent} ({group})"
    return html("reasons", heading, state, columns, rows[:_MOST_ROWS], colour, note)
