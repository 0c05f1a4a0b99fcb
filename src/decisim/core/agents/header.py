"""Reads and writes the header of an agent's state, whatever its kind."""

from decisim.native import State, raw_fields, raw_reals, tag


def row_of(state: State) -> int:
    return int(raw_fields(state)[tag.TAG] >> tag.ROW_SHIFT)


def kind_of(state: State) -> int:
    return int(raw_fields(state)[tag.TAG] >> tag.KIND_SHIFT & tag.BYTE)


def group_of(state: State) -> int:
    return int(raw_fields(state)[tag.TAG] >> tag.GROUP_SHIFT & tag.BYTE)


def set_tag(state: State, row: int, kind: int, group: int, flags: int) -> None:
    whose = kind << tag.KIND_SHIFT | group << tag.GROUP_SHIFT
    raw_fields(state)[tag.TAG] = row << tag.ROW_SHIFT | whose | flags


def has_flag(state: State, flag: int) -> bool:
    return bool(raw_fields(state)[tag.TAG] & flag != 0)


def is_removed(state: State) -> bool:
    return has_flag(state, tag.REMOVED)


def require_alive(state: State) -> None:
    if is_removed(state):
        raise ValueError(tag.IS_REMOVED)


def require_changeable(state: State) -> None:
    if has_flag(state, tag.REMOVED | tag.FROZEN):
        require_alive(state)
        raise ValueError(tag.IS_FROZEN)


def set_last_action(state: State, action: float, is_real: bool) -> None:
    if is_real:
        raw_reals(state)[tag.LAST_ACTION] = action
    else:
        raw_fields(state)[tag.LAST_ACTION] = int(action)


def take_income(state: State) -> float:
    income = raw_reals(state)[tag.INCOME]
    raw_reals(state)[tag.INCOME] = 0.0
    return float(income)
