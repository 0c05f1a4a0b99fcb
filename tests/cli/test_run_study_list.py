import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from study_help import SMALL

import decisim as ds
from decisim.batch import progress
from decisim.catalog import builtin
from decisim.catalog.matching import refusal
from decisim.catalog.names import as_model
from decisim.cli.main import main

RUN = ("run", "forage", "--set", "size=8x8", "--set", "agents=3", "--steps", "10")


@pytest.fixture
def decisim(monkeypatch, capsys, tmp_path):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["decisim", *arguments])
        with pytest.raises(SystemExit) as leaving:
            main()
        return leaving.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return call


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_has_one_flat_object_a_run_and_equals_the_python_api(decisim):
    typed = ["lazy:slack=0.50", "greedy*2+lazy*1"]
    status, out, _ = decisim(
        *RUN, "-m", typed[0], "-m", typed[1], "--runs", "2", "--shift", "4:regrowth=0", "--json"
    )
    expected = ds.run("forage", typed, steps=10, runs=2, shifts={4: {"regrowth": 0}}, **SMALL).runs
    rows = strictly(out)
    assert status == 0
    assert [row["mechanism"] for row in rows] == [typed[0]] * 2 + [typed[1]] * 2
    assert [row["mean_stock"] for row in rows] == expected["mean_stock"].to_list()
    assert list(rows[0])[:6] == ["mechanism", "run", "seed", "steps", "agent_steps", "seconds"]
    assert "final_population.lazy" in rows[2].keys() - rows[0].keys()


def test_json_has_null_for_what_is_not_a_number(decisim):
    (row,) = strictly(decisim("run", "mccall", "-m", "random", "--steps", "0", "--json")[1])
    assert row["mean_reward"] is None


def test_people_get_a_table_of_the_simple_rules_and_a_report(decisim, tmp_path):
    status, out, err = decisim(*RUN, "--runs", "2", "--out", "first", "--record-agents", "5")
    assert status == 0
    assert all(word in out for word in ("random", "greedy", "lazy", "carrying_capacity", "±"))
    assert str(tmp_path / "first" / "report.html") in err
    assert (tmp_path / "first" / "report.html").exists()
    assert set(ds.load("first").agents["step"]) == {0, 5, 10}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("run", "forge"), "Did you mean 'forage'"),
        ((*RUN, "-m", "gredy"), "Did you mean 'greedy'"),
        ((*RUN, "--set", "runs=3"), "Unknown forage setting 'runs'"),
        ((*RUN, "--set", "uct-2014.width=3"), "-m uct-2014:width=3"),
        ((*RUN, "--shift", "regrowth=0"), "STEP:KEY=VALUE"),
        ((*RUN, "--record-agents", "1"), "need --out"),
        (("run", "mccall", "-m", "lazy"), "lazy cannot run on mccall"),
        (("study", "absent.toml", "--out", "out"), "absent.toml: Cannot read it"),
        (("list", "utc"), "Did you mean 'uct'"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(decisim, tmp_path, arguments, reason):
    status, out, err = decisim(*arguments, "--json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert reason in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("others", [(), ("-m", "greedy")])
def test_a_failed_run_is_reported_with_its_seed_and_status_1(decisim, tmp_path, others):
    (tmp_path / "rule.py").write_text(
        "def bad(model, state, chance):\n    print('hi')\n    1 / 0\n"
    )
    status, out, err = decisim(
        *RUN, *others, "-m", "rule.py:bad", "--seed", "5", "--debug", "--json"
    )
    assert status == 1
    assert ["error" in row for row in strictly(out)] == [False] * bool(others) + [True]
    assert all(part in err for part in ("hi\n", "seed=5", "rule.py:3"))


def test_a_study_resumes(decisim, tmp_path):
    (tmp_path / "study.toml").write_text(
        'world = "forage"\nmechanisms = ["greedy", "lazy"]\nsteps = 5\n'
        '[vary]\n"lazy.slack" = [0.5, 1]\n'
    )
    command = "study", "study.toml", "--out", "out", "--json", "--no-report"
    first, second = decisim(*command), decisim(*command)
    assert [row["lazy.slack"] for row in strictly(first[1])] == [None, 0.5, 1]
    assert second[:2] == (0, first[1])
    assert "3 of the runs reused" in second[2]


def test_list_derives_the_pairs_from_declared_needs(decisim):
    found = strictly(decisim("list", "--json")[1])
    mechanisms = {entry["name"]: entry for entry in found["mechanisms"]}
    assert list(mechanisms) == list(builtin.MECHANISMS)
    assert mechanisms["random"]["runs_with"] == list(builtin.MODELS)
    assert "it needs" in mechanisms["lazy"]["refusals"]["mccall"]
    assert all(entry["about"] for entries in found.values() for entry in entries)
    assert "RUNS ON" in decisim("list")[1]
    assert "Simulations for each decision" in decisim("list", "uct")[1]
    assert "consumption" in decisim("list", "forage")[1]


def test_the_time_left_ignores_stored_runs_and_early_quick_ones(monkeypatch):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 1, 10, 20]).__next__))
    estimate = progress._Estimate()
    texts = [estimate.text(done, 100) for done in (40, 70, 90, 91)]
    assert texts[1] == "70 of 100 runs, about 0:00:01 left"
    assert texts[3] == "91 of 100 runs, about 0:01:30 left"


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_run_that_would_take_hours(tmp_path):
    (tmp_path / "loud.py").write_text(
        "import threading, decisim as ds\n"
        "class Loud(ds.Forage):\n"
        "    def setup(self):\n"
        "        ds.Forage.setup(self)\n"
        "        if threading.current_thread() is not threading.main_thread():\n"
        "            print('running', flush=True)\n"
    )
    arguments = "run", f"{tmp_path}/loud.py:Loud", "-m", "uct", "--steps", "1000000", "--runs", "2"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "decisim", *arguments], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, err.strip()) == (130, "Stopped.")


def test_what_a_listed_file_prints_stays_out_of_the_json(decisim, tmp_path):
    (tmp_path / "loud.py").write_text("print('hello')\ndef stay(model, state, chance): return 0\n")
    _, out, err = decisim("list", "loud.py:stay", "--json")
    assert (strictly(out)["kind"], err) == ("mechanism", "hello\n")


@pytest.mark.parametrize("name", builtin.MODELS)
def test_each_model_names_mechanisms_that_suit_it(name):
    model = as_model(name).prepare()
    usual = ds.Presentation.of(type(model)).mechanisms
    assert len(usual) > 1
    assert [refusal(each, model) for each in usual] == [None] * len(usual)


def test_a_bare_bond_market_has_savers_who_clear_it_and_says_what_the_others_need(decisim):
    small = ("--set", "asset_points=121", "--set", "agents=200", "--steps", "600")
    text = " ".join(decisim("run", "bond-market", *small)[1].split())
    assert "rational did best" in text
    assert "converged is 0 in the run of greedy and the run of aco:planning=5." in text
    assert "--steps 20000" in text
