import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds
from decisim.core.action_space import real_actions_of
from decisim.data.choices import read_choices
from decisim.errors import InputError

NAN = np.nan


def model(actions=("keep", "replace"), **fields):
    class Observed(ds.Model):
        shown = ds.Presentation(categories={"health": ["well", "ill"]})

        def setup(self):
            self.state, self.actions = fields or {"age": ds.Integer(1, 9)}, actions

        def step(self, state, action, chance):
            return 0.0

    return Observed().prepare()


PLAIN = model()


def read(of=PLAIN, **changes):
    columns = {"agent": [1, 1, 1], "step": [0, 1, 2], "age": [1, 2, 3], "action": [0, 1, 0]}
    return read_choices({n: v for n, v in (columns | changes).items() if v is not None}, of)


@given(
    rows=st.dictionaries(
        st.tuples(st.integers(1, 12), st.integers(0, 5)),
        st.tuples(st.none() | st.integers(1, 9), st.integers(-1, 1), st.integers(-40, 40)),
        max_size=12,
    ),
    sign=st.sampled_from(",;\t |"),
    gap=st.sampled_from(["NA", ".", ".b", "#N/A", '""']),
    agent=st.sampled_from(["{}", "{}.0", '"bus {}"']),
    actions=st.sampled_from([("keep", "replace"), ("KEEP", '"Replace"'), ("0", "1.0")]),
    top=st.sampled_from(["", "Choices by step\n\n", "# Exported, 2024\n"]),
    random=st.randoms(),
)
def test_any_spelling_and_order_gives_the_rows_back(
    tmp_path_factory, rows, sign, gap, agent, actions, top, random
):
    rows = sorted((key + rest for key, rest in (rows | {(2, 0): (1, 0, 0)}).items()))
    texts = []
    for who, step, age, action, quarters in rows:
        reward = str(quarters / 4).replace(".", "." if sign == "," else ",")
        cells = str(step), agent.format(who), str(age or gap), (*actions, gap)[action], reward
        texts.append(sign.join(cells))
    lines = [*top.splitlines(), sign.join(["Step", "AGENT", "state.age", "action", "reward"])]
    lines += random.sample(texts, len(texts))
    file = tmp_path_factory.getbasetemp() / "choices.txt"
    file.write_bytes("\r\n".join(lines).encode())
    found = read_choices(file, PLAIN)
    who, steps, ages, places, quarters = map(list, zip(*rows, strict=True))
    names = [f"bus {each}" if "bus" in agent else each for each in who]
    assert np.repeat(found.agents, np.diff(found.first_row)).tolist() == names
    assert (found.steps.tolist(), found.actions.tolist()) == (steps, places)
    assert found.states[:, 0].tolist() == [age or 1 for age in ages]
    assert found.is_known.tolist() == [bool(row[2]) and row[3] >= 0 for row in rows]
    assert (found.rewards * 4).tolist() == quarters
    assert [lines[line - 1] for line in found.lines] == texts


def test_gaps_and_extra_columns_have_notes():
    found = read(step=[0, 1, 5], age=[1, None, 3], action=["keep", "keep", ""], site=[1, 2, 3])
    assert found.is_known.tolist() == [True, False, False]
    np.testing.assert_array_equal(found.numbers, [0, 0, NAN])
    assert (found.rewards, found.payoffs, found.terminated.tolist()) == (None, None, [-1] * 3)
    assert found.where(1) == "the table, row 2"
    assert found.notes == [
        "Columns that are not used: site.",
        "Steps are skipped before 1 row, first at row 3.",
        "The state or the action is missing in 2 rows, first at row 2.",
    ]


def test_states_are_laid_out_as_the_model_has_them():
    flag = ds.Integer(0, 1)
    of = model(health=flag, cash=ds.Real(0, 1), step=ds.Integer(0, 9), owns=flag)
    columns = {"health": ["Ill", "well", 1], "Cash": [0.5, -7, 2], "owns": [True, False, True]}
    states = read(of, state_step=[7, 8, 9], **columns).states.view(of.space.dtype)
    assert states[:, 0].tolist() == [(1, 0.5, 7, 1), (0, -7, 8, 0), (1, 2, 9, 1)]
    with pytest.raises(InputError, match="no column `state_step`"):
        read(of, **columns)
    with pytest.raises(InputError, match=r"row 2: `health` is '2'.*start from 1"):
        read(model(health=flag), health=[1, 2, 1])


def test_agents_keep_their_names():
    assert read(agent=["7", "007", "10"]).agents == ["007", "7", "10"]
    assert read(agent=["1e+05", "2", "2.0"]).agents == [2, 100_000]
    assert read(agent=[2**62 + 1, 2**62, 2**62]).agents == [2**62, 2**62 + 1]
    assert "letter case" in read(agent=["Ann", "ann", "Ann"]).notes[0]


def test_episodes_give_the_order_only_if_steps_restart():
    found = read(episode=[10, 2, 2], step=[0, 1, 0], terminated=["NA", "TRUE", "no"])
    assert (found.lines.tolist(), found.starts.tolist()) == ([3, 2, 1], [True, False, True])
    assert found.terminated.tolist() == [0, 1, -1]
    found = read(episode=[2, 1, 1])
    assert (found.lines.tolist(), found.starts.tolist()) == ([1, 2, 3], [True, True, False])
    assert "the episode falls at row 2" in found.notes[0]


def test_a_name_wins_over_a_place_or_a_gap():
    assert read(model(("1", "2")), action=[1, 2.0, None]).actions.tolist() == [0, 1, -1]
    assert read(model(("-", "none")), action=["None", "-", "."]).actions.tolist() == [1, 0, -1]
    with pytest.raises(InputError, match="row 1: `action` is '0', which is not an action"):
        read(model(("1", "2")))


def test_codes_that_may_start_from_one_get_a_note():
    assert "start from 1" in read(model(3), action=[1, 2, 1]).notes[0]
    assert read(action=["replace"] * 3).notes == []


def test_real_actions_are_rounded_only_for_their_place():
    of = model(ds.Interval(0, 0.1, points=3))
    found = read(of, action=pl.Series([0.03, None, 0.1], dtype=pl.Float32))
    assert found.actions.tolist() == [1, -1, 2]
    np.testing.assert_array_equal(found.numbers, [0.03, NAN, 0.1])
    assert "rounded to the nearest of the 3 listed ones in 1 row" in found.notes[0]
    with pytest.raises(InputError, match=r"row 2: `action` is '1', outside its range of 0 to 0\.1"):
        read(of)


def test_components_become_one_place_and_one_number():
    of = model([ds.Interval(0, 1, points=3), ds.Interval(-2, 2, points=5)])
    found = read(of, action=None, action_0=[0.5, 0.9, 1], action_1=[-1, 1.8, None])
    assert [of.labels()[place] for place in found.actions[:2]] == [[0.5, -1], [1, 2]]
    assert (found.numbers[0], found.actions[2]) == (of.options[found.actions[0]], -1)
    given = real_actions_of(of).components(found.numbers[1:2])
    np.testing.assert_allclose(given, [[0.9, 1.8]], atol=1e-6)


def test_payoffs_follow_the_order_of_the_actions():
    found = read(step=[2, 1, 0], Reward_Replace=[4, 5, 6], reward_0=[1, None, 3])
    np.testing.assert_array_equal(found.payoffs, [[3, 6], [NAN, 5], [1, 4]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"agent": [1, "NA", 1]}, "row 2: `agent` is 'NA', but every row needs one"),
        ({"step": [0, 1, None]}, "row 3: `step` is empty"),
        ({"step": [4, 1, 4]}, "row 3: agent 1 has step 4 already in row 1"),
        ({"step": [4, 4, 4], "episode": [1, 2, 2]}, "row 3: agent 1 has step 4 already in row 2"),
        ({"step": [0, 1, 0], "episode": ["trial", "trial", "main"]}, "Number them"),
        ({"age": [1, 2.5, 3]}, "row 2: `age` is '2.5', which is not a whole number"),
        ({"age": [1, 2, 10]}, "row 3: `age` is '10', outside its range of 1 to 9"),
        ({"age": None}, "no column `age`"),
        ({"action": ["keep", "none", "keep"]}, "row 2: .* Choose from: keep, replace"),
        ({"action": [1, 2, 1]}, "row 2: `action` is '2', .* start from 1"),
        ({"action": [0, 0.5, 1]}, "row 2: .* not a whole number"),
        ({"action": [None] * 3}, "no row with both"),
        ({"terminated": [0, 2, 1]}, "row 2: `terminated` is '2'"),
        ({"reward_1": [1, 2, 3], "reward_2": [1, 2, 3]}, "no column `reward_keep`"),
    ],
)
def test_faults_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        read(**changes)
