"""Teaches Numba to read, write and call the members of a struct."""

import difflib
import inspect
from typing import Any

from numba.core import cgutils, errors, imputils
from numba.core import types as kinds
from numba.core.typing import templates
from numba.extending import models, register_model

from decisim.errors import CompileError
from decisim.native import tag
from decisim.native.compiler import compiled_for, dispatcher
from decisim.native.faults import at_line, refusal
from decisim.native.frozen import Frozen
from decisim.native.struct_type import (
    WORD,
    FieldName,
    KindName,
    ReadOnlyState,
    Slot,
    StructType,
    array_view,
    assignment_problem,
    call_method,
    holder_of,
    load_field,
    mark_assigned,
    pointer_to,
    without_none,
)

_ELSEWHERE_CALLED = {
    "random": "uniform",
    "randint": "integer",
    "integers": "integer",
    "choice": "one_of",
    "shuffle": "sample",
}


class BoundMethod(kinds.Callable):  # type: ignore[misc]
    """`struct.name`, about to be called. Its value is the struct's pointer."""

    def __init__(self, owner: StructType, member: str) -> None:
        super().__init__(f"{owner}.{member}")
        self.owner, self.member = owner, member

    def body_for(self, arguments: tuple[Any, ...]) -> Any:
        method = self.owner.methods[self.member]
        first = getattr(arguments[0], "owner", object) if arguments else object
        if arguments and isinstance(arguments[0], kinds.Float):
            first = float
        return next((b for cls, b in method.variants if issubclass(first, cls)), method.body)

    def is_ours(self) -> bool:
        return self.member in self.owner.slots or self.owner.methods[self.member].body.ours

    def own_argument(self) -> tuple[StructType, ...]:
        return () if self.owner.methods[self.member].is_static else (self.owner,)

    def get_call_type(self, _context: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
        slot = self.owner.slots.get(self.member)
        if slot:
            if len(arguments) != len(slot.arguments):
                raise errors.TypingError(f"`{self.member}` takes {len(slot.arguments)} arguments")
            pairs = zip(arguments, slot.arguments, strict=True)
            passed = [got if isinstance(wanted, StructType) else wanted for got, wanted in pairs]
            return templates.signature(slot.result, *passed, recvr=self)
        body, own = self.body_for(arguments), self.own_argument()
        arguments = tuple(_passed(kind, body.ours) for kind in arguments)
        keywords = {name: _passed(kind, body.ours) for name, kind in dict(keywords).items()}
        try:
            declared, folded = dispatcher(body).fold_argument_types((*own, *arguments), keywords)
        except errors.TypingError:
            if body.ours:
                wanted = ", ".join(list(inspect.signature(body.function).parameters)[len(own) :])
                raise errors.TypingError(refusal(f"`{self.member}` takes ({wanted})")) from None
            code = body.function.__code__
            problem = f"`{self.member}` is called with self and {len(arguments)} more arguments."
            raise CompileError(at_line(code.co_filename, code.co_firstlineno, problem)) from None
        folded = tuple(kinds.unliteral(kind) for kind in folded)
        for parameter, kind in zip(declared.parameters, folded, strict=True):
            if (
                isinstance(kind, kinds.Float)
                and body.function.__annotations__.get(parameter) is int
                and body.ours
            ):
                raise errors.TypingError(
                    f"`{parameter}` of `{self.member}` must be a whole number. Use int()"
                )
        result = compiled_for(body, folded).signature.return_type
        has_components = self.member == "choose" and isinstance(result, kinds.BaseTuple)
        if self.owner.methods[self.member].answers and not has_components:
            require_number(body, result)
        without_self = inspect.Signature(list(declared.parameters.values())[len(own) :])
        found = templates.signature(result, *folded[len(own) :], recvr=self)
        return found.replace(pysig=without_self)

    def get_call_signatures(self) -> tuple[tuple[Any, ...], bool]:
        return (), True

    def get_impl_key(self, _signature: Any) -> type:
        return BoundMethod


def _passed(kind: Any, to_ours: bool) -> Any:
    """The type in which an argument reaches a method."""
    if isinstance(kind, kinds.Module) and hasattr(kind.pymod, "__kind__"):
        return KindName(kind.pymod.__kind__)
    if to_ours and isinstance(kind, kinds.StringLiteral):
        return FieldName(kind.literal_value)
    return without_none(kind) if to_ours else kind


@imputils.lower_cast(kinds.Module, KindName)  # type: ignore[untyped-decorator]
@imputils.lower_cast(kinds.StringLiteral, FieldName)  # type: ignore[untyped-decorator]
def _name(context: Any, *_: Any) -> Any:
    return context.get_dummy_value()


@imputils.lower_cast(kinds.Optional, StructType)  # type: ignore[untyped-decorator]
def _require_agent(context: Any, builder: Any, given: Any, _wanted: Any, value: Any) -> Any:
    optional = context.make_helper(builder, given, value)
    with cgutils.if_unlikely(builder, builder.not_(cgutils.as_bool_bit(builder, optional.valid))):
        context.call_conv.return_user_exc(builder, AttributeError, (tag.IS_NOBODY,))
    return optional.data


def require_number(body: Frozen, result: Any) -> None:
    if not isinstance(result, kinds.Number | kinds.Boolean | kinds.IntEnumMember):
        body = next(
            (item for item in body.closure if isinstance(item, Frozen)), body
        )  # It wraps one.
        code = body.function.__code__
        if body.ours:  # A hook that nobody has written. Numba adds the line that calls it.
            raise errors.TypingError(f"this model has no `{code.co_name}` method")
        shown = (
            "text. An action is its place in `self.actions`"
            if "str" in str(result) or "unicode" in str(result)
            else result
        )
        problem = f"`{code.co_name}` must return a number on every path, but it can give {shown}."
        raise CompileError(at_line(code.co_filename, code.co_firstlineno, problem))


register_model(BoundMethod)(models.OpaqueModel)


def _call_directly(context: Any, builder: Any, compiled: Any, values: Any) -> Any:
    context.add_linking_libs([compiled.library])
    return context.call_internal(builder, compiled.fndesc, compiled.signature, values)


def _call_through(context: Any, builder: Any, slot: Slot, owner: StructType, values: Any) -> Any:
    convention, arguments = context.call_conv, (owner, *slot.arguments)
    function = convention.get_function_type(slot.result, arguments).as_pointer()
    address = builder.load(pointer_to(builder, values[0], slot.offset, function))
    result = cgutils.alloca_once_value(builder, context.get_constant_null(slot.result))
    present = cgutils.is_not_null(builder, address) if slot.optional else cgutils.true_bit
    with builder.if_then(present):
        status, value = convention.call_function(builder, address, slot.result, arguments, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        builder.store(value, result)
    return builder.load(result)


@imputils.lower_builtin(BoundMethod, BoundMethod, kinds.VarArg(kinds.Any))  # type: ignore[untyped-decorator]
def _call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    method, *arguments = signature.args
    if slot := method.owner.slots.get(method.member):
        return _call_through(context, builder, slot, method.owner, values)
    own = method.own_argument()
    compiled = compiled_for(method.body_for(arguments), (*own, *arguments))
    return _call_directly(context, builder, compiled, values[1 - len(own) :])


@templates.infer_getattr
class _Members(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        if name in struct.fields:
            view = array_view(struct.fields[name].kind)
            return (view.fields["values"] if view else struct.fields[name]).kind
        if name in struct.methods and struct.methods[name].is_property:
            return compiled_for(struct.methods[name].body, (struct,)).signature.return_type
        if name in struct.methods or name in struct.slots:
            return BoundMethod(struct, name)
        if struct.lender and name in struct.lender.kind.methods:
            return self.generic_resolve(struct.lender.kind, name)
        raise errors.TypingError(refusal(_missing(struct, name)))


def _missing(struct: StructType, name: str) -> str:
    visible = [member for member in (*struct.fields, *struct.methods) if member[0] != "_"]
    nearest = difflib.get_close_matches(_ELSEWHERE_CALLED.get(name, name), visible, 1, 0.75)
    if name == "sim_agents" or (name in tag.HEADER and struct.owner.__name__.endswith("State")):
        return tag.NEEDS_MEETING
    if name == "rng":
        hint = "`self.rng` is for `setup`. Here, draw from `chance`"
    elif name in struct.hidden:
        why = "starts with an underscore" if name[0] == "_" else struct.hidden[name]
        plain = "" if "plain" in why else ". Store numbers, arrays or lists of numbers in `setup`"
        return f"compiled code cannot use `{name}` of {struct.owner.__name__}, which {why}{plain}"
    elif struct.owner.__name__.endswith("State"):
        kinds_differ = " Name its kind, to get that kind's own" * struct.is_agent
        hint = f"It has {', '.join(visible)}.{kinds_differ}".rstrip(".")
        hint = f"Did you mean '{nearest[0]}'?" if nearest else hint
    elif struct.owner.__name__ == "Chance" and not nearest:
        hint = "It has flip, integer, uniform, normal, pick, one_of, sample and round"
    elif nearest:
        hint = f"Did you mean '{nearest[0]}'?"
    else:
        hint = "It sees the numbers and arrays that exist after `setup`, but no text or None"
    return f"compiled code finds no `{name}` in {struct.owner.__name__}. {hint}"


@imputils.lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, struct: StructType, value: Any, name: str) -> Any:
    if name in struct.fields:
        # An agent's fields may be read and then changed in one turn, through another type.
        is_fixed = (struct.owner is ReadOnlyState and not struct.is_agent) or name in struct.fixed
        found = load_field(context, builder, value, struct.fields[name], is_fixed)
        if view := array_view(struct.fields[name].kind):
            call_method(context, builder, view, "touch_all", found)
            return load_field(context, builder, found, view.fields["values"], True)
        return found
    if name in struct.methods and struct.methods[name].is_property:
        getter = compiled_for(struct.methods[name].body, (struct,))
        return _call_directly(context, builder, getter, [value])
    if struct.lender and name not in struct.methods:
        lender = load_field(context, builder, value, struct.lender, True)
        return _get(context, builder, struct.lender.kind, lender, name)
    return value


@imputils.lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    struct = signature.args[0]
    if problem := assignment_problem(struct, name):
        raise errors.TypingError(refusal(problem))
    if struct.sealed:
        mark_assigned(builder, values[0], struct, name)
    if struct.is_agent:
        _note_write(context, builder, values[0])
    field = struct.fields[name]
    holder = holder_of(builder, values[0], field)
    pointer = pointer_to(builder, holder, field.offset, context.get_data_type(field.kind))
    value = context.cast(builder, values[1], signature.args[1], field.kind)
    context.pack_value(builder, field.kind, value, pointer)


def _note_write(context: Any, builder: Any, state: Any) -> None:
    """The loop checks the ranges of the agents that were written to."""
    pointer = pointer_to(builder, state, WORD * tag.TAG, cgutils.intp_t)
    word = builder.load(pointer)

    def has(flags: int) -> Any:
        return cgutils.is_not_null(builder, builder.and_(word, word.type(flags)))

    with cgutils.if_unlikely(builder, has(tag.REMOVED | tag.FROZEN)):
        with builder.if_then(has(tag.REMOVED)):
            context.call_conv.return_user_exc(builder, ValueError, (tag.IS_REMOVED,))
        context.call_conv.return_user_exc(builder, ValueError, (tag.IS_FROZEN,))
    builder.store(builder.or_(word, word.type(tag.WRITTEN)), pointer)
