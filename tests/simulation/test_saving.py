import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds

SOCIETY = "aco:shared=memory,channels=2,hearing=0.5,liars=0.2,trust=uniform(0.2,0.8)"
CASES = [
    ("mccall", "q-learning", {}),
    ("huggett", "dyna-q-plus", {"discount": 0.9}),
    ("mccall", "aco-2023", {}),
    ("mccall", "ant-system", {}),
    ("huggett", SOCIETY, {}),
    ("forage", "aco:exploration=uniform(0,0.3),mutation=0.1", {"size": "20x12", "agents": 30}),
    ("forage", "dyna-q:planning=3", {"size": "20x12", "agents": 30, "consumption": 2}),
    ("cobweb", "q-learning", {}),
]
CONTINUE = """
import sys, decisim as ds
for path in sys.argv[1:]:
    simulation = ds.load_learner(path)
    simulation.advance(333)
    ds.save_learner(simulation, path)
"""


def test_a_learner_continued_in_a_new_process_equals_one_that_never_stopped(tmp_path):
    unbroken = [
        ds.Simulation(model, mechanism, seed=3, **given) for model, mechanism, given in CASES
    ]
    paths = []
    for number, simulation in enumerate(unbroken):
        simulation.advance(100)
        simulation.shift({"discount": 0.6} if simulation.model.name != "cobweb" else {})
        simulation.advance(77)  # This stops within a generation.
        paths.append(ds.save_learner(simulation, tmp_path / f"{number}.npz"))
        simulation.advance(333)
    subprocess.run([sys.executable, "-c", CONTINUE, *paths], check=True)
    for simulation, path in zip(unbroken, paths, strict=True):
        resumed = ds.load_learner(path)
        assert (resumed.step, resumed.agent_steps) == (510, simulation.agent_steps)
        assert resumed.agents().equals(simulation.agents())
        assert resumed.episode_totals() == simulation.episode_totals()
        tables = (each.mechanisms[0].q_table().values for each in (resumed, simulation))
        np.testing.assert_array_equal(*tables)
        np.testing.assert_equal(resumed.layers(), simulation.layers())
        if simulation.is_world:
            assert simulation.population > 0
            np.testing.assert_equal(resumed.history.series(), simulation.history.series())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    simulation = ds.Simulation("mccall", "aco")
    simulation.advance(20_000)
    return ds.save_learner(simulation, tmp_path_factory.mktemp("saved") / "worker")


def rewritten(source, target, change):
    with np.load(source) as file:
        arrays = dict(file)
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, arrays)
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)
    np.savez(target, **arrays)
    return target


def test_a_loaded_learner_acts(trained):
    learner = ds.load_learner(trained).mechanisms[0]
    assert [learner.act(wage=wage) for wage in (35, 45)] == ["reject", "accept"]


def test_parameters_of_a_given_model_replace_the_saved_ones(trained):
    simulation = ds.load_learner(trained, model=ds.McCall(benefit=48))
    simulation.advance(20_000)
    assert simulation.mechanisms[0].act(wage=45) == "reject"
    with pytest.raises(ds.InputError, match="other states or actions"):
        ds.load_learner(trained, model=ds.McCall(max_wage=50))
    with pytest.raises(ds.InputError, match="holds aco, not dyna-q"):
        ds.load_learner(trained, mechanism="dyna-q")


def test_a_users_own_learner_must_be_passed(tmp_path):
    class Mine(ds.QLearning):
        pass

    simulation = ds.Simulation("mccall", Mine(exploration=0.5))
    simulation.advance(500)
    path = ds.save_learner(simulation, tmp_path / "mine.npz")
    with pytest.raises(ds.InputError, match="Mine is not built in"):
        ds.load_learner(path)
    loaded = ds.load_learner(path, mechanism=Mine).mechanisms[0]
    assert loaded.exploration == 0.5
    np.testing.assert_array_equal(loaded.q_table(), simulation.mechanisms[0].q_table())


def test_a_file_named_in_the_manifest_is_not_run(trained, tmp_path):
    script = tmp_path / "model.py"
    script.write_text("raise SystemExit('it ran')")
    path = rewritten(
        trained, tmp_path / "a.npz", lambda saved, _: saved["model"].update(name=f"{script}:Job")
    )
    with pytest.raises(ds.InputError, match="not built in"):
        ds.load_learner(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved, _: saved.update(version=3), "version 3 of the format"),
        (lambda saved, _: saved["numbers"].update({"run/agents.count": 999}), "do not add up"),
        (lambda _, arrays: arrays.pop("mechanism0/agents"), "damaged"),
        (lambda _, arrays: arrays.update({"mechanism0/agents": np.array([{}])}), "damaged"),
    ],
)
def test_altered_files_are_refused(trained, tmp_path, change, message):
    with pytest.raises(ds.InputError, match=message):
        ds.load_learner(rewritten(trained, tmp_path / "altered.npz", change))


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_cut_or_flipped_file_is_refused_or_unharmed(trained, share, cut):
    content = bytearray(trained.read_bytes())
    place = int(share * len(content))
    content[place] ^= 0x55
    damaged = trained.with_name("damaged")
    damaged.write_bytes(content[:place] if cut else content)
    try:
        table = ds.load_learner(damaged).mechanisms[0].q_table()
    except ds.InputError as error:
        assert "damaged" in str(error)  # noqa: PT017
    else:  # The byte was one that a reader ignores, such as a date.
        np.testing.assert_array_equal(table, ds.load_learner(trained).mechanisms[0].q_table())


def test_wrong_paths_and_objects(trained, tmp_path):
    with pytest.raises(ds.InputError, match="Cannot read"):
        ds.load_learner(tmp_path / "absent.npz")
    with pytest.raises(ds.InputError, match="Cannot write"):
        ds.save_learner(ds.load_learner(trained), tmp_path / "absent" / "a.npz")
    with pytest.raises(ds.InputError, match=r"needs a ds\.Simulation"):
        ds.save_learner("aco", tmp_path / "a.npz")
