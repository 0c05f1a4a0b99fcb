"""`check`: tries out an author's model or mechanism, and says what is wrong with it."""

import difflib
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from decisim.catalog import builtin
from decisim.catalog.matching import refusal
from decisim.catalog.names import MechanismLike, ModelLike, as_mechanism, as_model
from decisim.catalog.user_files import REFERENCE, load_object
from decisim.core.declaration import HOOKS
from decisim.core.mechanism import Mechanism, decides_in_python
from decisim.core.model import Model
from decisim.errors import DecisimError
from decisim.exact.remembered import best_of
from decisim.exact.tables import NotSolvable, world_obstacle
from decisim.native.digest import Digests, nested_code
from decisim.native.faults import at_line
from decisim.native.origin import is_ours
from decisim.native.users.crosscheck import thoroughly
from decisim.simulation.simulation import Simulation

_AGENT_STEPS = 50_000
_SMALL_SEARCH = "uct:width=20,horizon=3"
_MODEL_HOOKS = (
    *sorted(HOOKS),
    *(
        "rule",
        "perceive",
        "destination",
        "supply",
        "profit",
        "rational_forecast",
        "equilibrium",
        "solution_metrics",
    ),
)
_MECHANISM_HOOKS = ("setup", "choose", "decide", "learn", "reflect", "survey", "welcome", "policy")


@dataclass(frozen=True)
class Finding:
    kind: Literal["ok", "note", "problem"]
    text: str


def check(
    subject: ModelLike | MechanismLike, /, *, on: ModelLike | None = None, **parameters: Any
) -> list[Finding]:
    """Check a model, or a mechanism `on` a model (by default, on each built-in one).

    Args:
        subject: A built-in name, "file.py:Name", a class, an instance or a rule's function.
        on: The model on which to try a mechanism.
        **parameters: Parameters of the model.
    """
    found: Any = subject
    if isinstance(subject, str) and (reference := REFERENCE.fullmatch(subject)):
        found = load_object(reference["file"], reference["name"])
    kind = found if isinstance(found, type) else type(found)
    if issubclass(kind, Model) or (isinstance(found, str) and found in builtin.MODELS):
        return list(_check_model(as_model(found, parameters)))
    mechanism = as_mechanism(subject)  # type: ignore[arg-type]
    models = [as_model(name, parameters) for name in ([on] if on else builtin.MODELS)]
    return list(_check_mechanism(mechanism, models))


def _attempt(success: str, trial: Callable[[], object]) -> Finding:
    try:
        trial()
    except DecisimError as error:
        return Finding("problem", str(error))
    return Finding("ok", success)


def _check_model(model: Model) -> Iterator[Finding]:
    try:
        prepared = model.prepare()
    except DecisimError as error:
        yield from _near_misses(type(model), _MODEL_HOOKS)
        yield Finding("problem", str(error))
        return
    classes = list(dict.fromkeys(map(type, (prepared, *prepared._kind_models()))))
    for cls in classes:
        yield from _near_misses(cls, _MODEL_HOOKS, classes)
    if Digests().of(prepared) != Digests().of(model.prepare()):
        problem = "`setup` gives something else each time, so runs cannot be repeated."
        yield Finding("problem", f"{problem} Draw from `self.rng`, as in `seed=self.rng`.")
    if prepared.defines("perceive") and not prepared.space.header:
        yield Finding("note", "`perceive` is called only where agents meet. Add a ds.Turns.")
    trials: dict[str, Callable[[], object]] = {
        "It sets up and compiles.": model.build,
        "It runs under random actions, as it does in plain Python.": lambda: _run(
            model, "random", _AGENT_STEPS
        ),
    }
    if not refusal("rule", prepared):
        trials["It runs under its own rule."] = lambda: _run(model, "rule", _AGENT_STEPS)
    if model.replayable:
        trials["A planner can imagine it."] = lambda: _run(model, _SMALL_SEARCH, 100)
    for success, trial in trials.items():
        yield (finding := _attempt(success, trial))
        if finding.kind == "problem":
            return
    reasons = {name: refusal(name, prepared) for name in builtin.MECHANISMS}
    reasons["rational"] = reasons["rational"] or _unsolvable(model)
    yield Finding("note", f"It runs under {', '.join(n for n in reasons if not reasons[n])}.")
    for name in ("q-learning", "rational"):
        if reason := reasons[name]:
            yield Finding("note", reason)


def _unsolvable(model: Model) -> str | None:
    """Some obstacles show only when the steps are listed."""
    try:
        if not (built := model.build()).defines("aggregate") and not world_obstacle(built):
            best_of(built, patient=False)
    except NotSolvable as error:
        return str(error)
    return None


def _check_mechanism(mechanism: Mechanism, models: list[Model]) -> Iterator[Finding]:
    """It need not suit every model, so a failure is a problem only if none is left."""
    yield from _near_misses(type(mechanism), _MECHANISM_HOOKS)

    def on(model: Model) -> Finding:
        def trial() -> None:
            in_python = decides_in_python(mechanism)
            is_slow = mechanism.splits or in_python
            _run(model, mechanism, _AGENT_STEPS // 100 if is_slow else _AGENT_STEPS)

        outcome = _attempt("it runs.", trial)
        return Finding(outcome.kind, f"On {model.name}: {outcome.text}")

    findings = [on(model) for model in models]
    works = any(finding.kind == "ok" for finding in findings)
    for finding in findings:
        yield Finding("note", finding.text) if works and finding.kind == "problem" else finding


def _near_misses(
    cls: type[Model | Mechanism], hooks: tuple[str, ...], callers: Sequence[type] = ()
) -> Iterator[Finding]:
    """A misspelt hook is never called, and so fails in silence."""
    own = {
        n: m
        for n, m in vars(cls).items()
        if inspect.isfunction(m) and not n.startswith(("__", "_all_"))
    }
    members = (each for c in (cls, *callers) for base in c.__mro__ for each in vars(base).values())
    codes = (each.__code__ for each in members if inspect.isfunction(each) and not is_ours(each))
    used = {name for code in codes for inner in nested_code(code) for name in inner.co_names}
    used |= {name for member in own.values() for name in member.__code__.co_names}
    known = [*cls.declared(), "tracked", "indicators", "needs"]
    for name in vars(cls).keys() - own.keys() - used - {*known, "name"}:
        if nearest := difflib.get_close_matches(name, known, 1, 0.8):
            yield Finding("problem", f"Nothing reads `{name}`. Did you mean `{nearest[0]}`?")
    for name, member in own.items():
        if (
            name in used
            or name in hooks
            or name in getattr(cls, "_sim_schedules", ())
            or any(hasattr(base, name) for base in cls.__bases__)
        ):
            continue
        nearest = difflib.get_close_matches(name, [h for h in hooks if h not in own], 1, 0.7)
        hint = f" Did you mean `{nearest[0]}`?" if nearest else ""
        code = member.__code__
        text = at_line(code.co_filename, code.co_firstlineno, f"nothing calls `{name}`.{hint}")
        yield Finding("problem" if nearest else "note", text)


def _run(model: Model, mechanism: MechanismLike, agent_steps: int) -> None:
    with thoroughly():
        simulation = Simulation(model, mechanism)
        ticks = agent_steps // max(1, simulation.population)
        for _ in range(min(200, max(1, ticks))):
            simulation.advance(max(1, ticks // 200))
            if simulation.agent_steps >= agent_steps:  # A population may grow.
                break
