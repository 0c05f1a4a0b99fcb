import pytest

import decisim as ds
from decisim.catalog.composition import as_composition
from decisim.catalog.names import as_mechanism, as_model
from decisim.catalog.text import read_assignments, read_shifts


def test_settings_are_read_from_text():
    planner = as_mechanism("UCT:width=500, horizon=6,rollout=(lazy:slack=0.5),sight=none")
    assert (planner.width, planner.horizon, planner.sight) == (500, 6, None)
    assert planner.rollout.slack == 0.5


def test_a_label_reads_back_as_the_same_mechanism():
    planner = ds.UCT(width=ds.Uniform(10, 50), mutation=0.1, rollout=ds.Lazy(slack=0.5))
    assert as_mechanism(planner.label()).label() == planner.label()
    assert as_mechanism(planner.label()).spreads() == {"width": ds.Uniform(10, 50)}


def test_a_mixed_population_reads_the_same_from_text_and_from_a_dict():
    typed = as_composition("greedy*5+uct:width=100*7")
    plain = as_composition({"greedy": 5, ds.UCT(width=100): 7})
    assert typed.label == plain.label
    assert [member.count for member in typed.groups] == [5, 7]
    assert typed.applied_to(ds.Forage()).agents == 12


def test_settings_are_frozen():
    with pytest.raises(AttributeError, match="frozen"):
        ds.UCT().width = 3


def test_shifts_are_grouped_by_step():
    assert read_shifts(["9:a=1", "2:b=x", "9:c=none"]) == {2: {"b": "x"}, 9: {"a": "1", "c": None}}


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: as_model("forrage"), "Did you mean 'forage'"),
        (lambda: as_model("forage", {"consumpton": 2}), "Did you mean 'consumption'"),
        (lambda: as_model("forage", {"consumption": "-1"}), "greater than 0"),
        (lambda: as_model("forage", {"consumption": "nan"}), "finite"),
        (lambda: as_model("forage", {"agents": 10**9}), "less than or equal to 20000000"),
        (lambda: as_model("forage", {"start": "50,3"}).prepare(), "outside the map"),
        (lambda: as_model("forage", {"endowment": 100}).prepare(), "Raise birth_threshold"),
        (lambda: as_model("missing.py:Model"), "Cannot read missing.py"),
        (lambda: as_mechanism("gredy"), "Did you mean 'greedy'"),
        (lambda: as_mechanism("uct:widht=3"), "Did you mean 'width'"),
        (lambda: as_mechanism("uct:width=2.5"), "a whole number"),
        (lambda: as_mechanism("uct:width=1000000,horizon=100"), "over the limit"),
        (lambda: as_mechanism("uct:rollout=uct"), "Rule"),
        (lambda: as_mechanism("lazy:slack=uniform(0.5,2)"), "can leave the setting's range"),
        (lambda: as_mechanism("lazy:slack=normal(0.5,0.1)"), "needs limits"),
        (lambda: as_mechanism("lazy:mutation=0.1"), "drawn from a distribution"),
        (lambda: as_composition("greedy*5+lazy"), "Give each a count"),
        (lambda: as_composition("greedy+lazy"), "Give each a count"),
        (lambda: as_composition("greedy*0+lazy*2"), "1 or more"),
        (lambda: as_composition("greedy*2").applied_to(ds.McCall()), "single agent"),
        (
            lambda: as_composition("lazy").check(ds.McCall().prepare()),
            "cannot run on mccall: it needs",
        ),
        (lambda: read_assignments(["a=1", "a=2"]), "given twice"),
        (lambda: read_shifts(["benefit=40"]), "STEP:KEY=VALUE"),
    ],
)
def test_bad_input_is_refused_with_its_cause(read, message):
    with pytest.raises(ds.InputError, match=message):
        read()
