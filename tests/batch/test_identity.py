"""A folder takes more runs only if the data behind them are the same."""

import numpy as np
import pytest

import decisim as ds

FORMS = {
    "array": lambda odds: odds,
    "list": lambda odds: odds.tolist(),
    "odds": ds.Odds,
    "records": lambda odds: np.rec.fromarrays([odds], names="odds"),
    "whole number": lambda odds: (10**9 + 4 * odds[0]).astype(int),
    "dict": lambda odds: {"first": odds[0]},
}


class Reader(ds.Model):
    folder: str = ""
    form: str = "array"

    def setup(self):
        self.state, self.actions = {"x": ds.Integer(0, 0)}, 1
        if self.folder:
            self.data = FORMS[self.form](np.loadtxt(f"{self.folder}/odds.txt"))

    def step(self, state, action, chance):
        return 0


class Consulting(ds.Rule):
    folder: str = ""

    def setup(self, task):
        self.odds = np.loadtxt(f"{self.folder}/odds.txt")

    def choose(self, model, state, chance):
        return 0


@pytest.mark.parametrize("form", [*FORMS, "in a mechanism"])
def test_an_edited_file_is_noticed_however_it_is_kept(tmp_path, form):
    pair = Reader(folder=str(tmp_path), form=form), "random"
    if form not in FORMS:
        pair = Reader(), Consulting(folder=str(tmp_path))
    options = {"steps": 1, "out": tmp_path / "runs", "debug": True}
    (tmp_path / "odds.txt").write_text("0.5 0.5")
    ds.run(*pair, **options)
    assert ds.run(*pair, runs=2, **options).reused == 1
    (tmp_path / "odds.txt").write_text("0.25 0.75")
    with pytest.raises(ds.InputError, match=r"the data that .* has changed"):
        ds.run(*pair, runs=3, **options)
