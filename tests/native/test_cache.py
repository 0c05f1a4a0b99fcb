"""Compiled code is reused while its sources stay the same, and never after."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import decisim as ds

MODEL = """
import decisim as ds
import prices

class Shop(ds.Model):
    def setup(self):
        self.state, self.actions = {"day": ds.Integer(0, 0)}, 1

    def step(self, state, action, chance):
        return prices.price() + %d
"""
# Prints a reward, and how many functions had to be compiled for it.
PROGRAM = """
import sys
from numba.core import event
from decisim.catalog.names import as_model
from decisim.core.chance import Chance
from decisim.native import kernel

@kernel
def reward(model, state, chance):
    return model.step(state, 0, chance).real

with event.install_recorder("numba:compile") as compilations:
    model = as_model(sys.argv[1]).build()
    print(reward(model, model.new_state(), Chance().pack()), len(compilations.buffer))
"""


def reward(model):
    simulation = ds.Simulation(model, "random")
    simulation.advance()
    return simulation.episode_totals()[0]


def write_shop(folder, price, extra):
    (folder / "shop.py").write_text(MODEL % extra)
    (folder / "prices.py").write_text(f"def price():\n    return {price}\n")
    return f"{folder / 'shop.py'}:Shop"


def in_new_process(folder, model):
    (folder / "program.py").write_text(PROGRAM)
    path = os.pathsep.join([str(folder), *sys.path])
    command = [sys.executable, "-B", folder / "program.py", model]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, text=True)
    return tuple(map(float, output.split()))


def test_edits_to_a_file_or_its_neighbour_are_seen_by_a_running_program(tmp_path):
    for price, extra in [(10, 1), (10, 2), (20, 2)]:
        assert reward(write_shop(tmp_path, price, extra)) == price + extra


def test_edits_in_a_notebook_are_seen():
    cells = {"ds": ds, "np": np, "__name__": "__main__"}
    exec(MODEL.replace("import prices", "").replace("prices.", "") % 0, cells)
    for cell, expected in [
        ("RATES = np.array([2.0])\ndef price(): return RATES[0]", 2),
        ("RATES[0] = 3", 3),
        ("def price(): return -RATES[0]", -3),
    ]:
        exec(cell, cells)
        assert reward(cells["Shop"]) == expected


def test_a_new_process_reuses_code_until_a_helper_changes(tmp_path):
    shop = write_shop(tmp_path, 10, 1)
    assert in_new_process(tmp_path, shop)[0] == 11
    assert in_new_process(tmp_path, shop) == (11, 0)
    write_shop(tmp_path, 30, 1)
    assert in_new_process(tmp_path, shop)[0] == 31


def test_an_upgrade_of_a_helper_in_the_package_is_seen(tmp_path):
    package = shutil.copytree(Path(ds.__file__).parent, tmp_path / "decisim")
    assert in_new_process(tmp_path, "mccall")[0] == 0
    source = package / "core" / "outcome.py"
    source.write_text(
        source.read_text().replace("complex(reward, 1.0)", "complex(reward + 7, 1.0)")
    )
    assert in_new_process(tmp_path, "mccall")[0] == 7


def test_a_constant_in_an_installed_package_is_seen_by_the_cache_and_by_a_folder(
    tmp_path, monkeypatch
):
    package = tmp_path / "site-packages" / "labtools"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("WAGE = 10.0")
    monkeypatch.syspath_prepend(package.parent)
    labtools = __import__("labtools")
    monkeypatch.setitem(sys.modules, "labtools", labtools)
    cells = {"__name__": "__main__"}
    exec(MODEL.replace("prices.price()", "labtools.WAGE").replace("prices", "labtools") % 0, cells)
    assert (
        ds.run(cells["Shop"], "random", steps=1, out=tmp_path / "runs").runs["mean_reward"][0] == 10
    )
    labtools.WAGE = 250.0
    assert reward(cells["Shop"]) == 250
    with pytest.raises(ds.InputError, match="has changed"):
        ds.run(cells["Shop"], "random", steps=1, runs=2, out=tmp_path / "runs")


def test_damaged_code_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("DECISIM_CACHE", str(tmp_path / "cache"))
    shop = write_shop(tmp_path, 10, 1)
    _, compilations = in_new_process(tmp_path, shop)
    for file in (tmp_path / "cache").iterdir():
        content = bytearray(file.read_bytes())
        content[len(content) // 2 : len(content) // 2 + 100] = bytes(100)
        file.write_bytes(content)
    assert in_new_process(tmp_path, shop) == (11, compilations)


def test_numbas_switch_for_debugging_is_explained():
    command = [sys.executable, "-m", "decisim", "run", "mccall"]
    ran = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    assert (ran.returncode, "--debug" in ran.stderr, "Traceback" in ran.stderr) == (2, True, False)
