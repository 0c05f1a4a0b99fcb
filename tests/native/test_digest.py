import pytest

import decisim as ds
from decisim.catalog.names import as_mechanism, as_model
from decisim.native.digest import Digests

MODEL = """
import numpy as np
import decisim as ds
import neighbour

TABLE = {"bonus": 1.0}
ODDS = np.array([0.5, 0.5])
UNUSED = 1

def helper(value, factor=2):
    return value * factor

class Coin(ds.Model):
    prize: float = 3.0

    def setup(self):
        self.state = {"side": ds.Integer(0, 1)}
        self.actions = ("wait",)
        self.bonus = TABLE["bonus"] + sum(odds for odds in ODDS)

    def step(self, state, action, chance):
        return helper(self.prize) + self.bonus + neighbour.extra()

def rule(model, state, chance):
    return helper(0)
"""


def digests(folder, old="", new=""):
    folder.mkdir()
    (folder / "neighbour.py").write_text("def extra():\n    return 7\n".replace(old, new))
    (folder / "coin.py").write_text(MODEL.replace(old, new))
    found = as_model(f"{folder}/coin.py:Coin"), as_mechanism(f"{folder}/coin.py:rule")
    return [Digests().of(each) for each in found]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("+ self.bonus", "- self.bonus"),
        ("value * factor", "value + factor"),
        ("factor=2", "factor=3"),
        ('"bonus": 1.0', '"bonus": 1.5'),
        ("0.5, 0.5", "0.5, 0.6"),
        ("= 3.0", "= 4.0"),
        ("return 7", "return 8"),
    ],
)
def test_whatever_a_model_reaches_counts(tmp_path, old, new):
    before, after = digests(tmp_path / "a"), digests(tmp_path / "b", old, new)
    assert before[0] != after[0]
    assert (before[1] != after[1]) == ("factor" in old)


@pytest.mark.parametrize(
    ("old", "new"), [("UNUSED = 1", "UNUSED = 2"), ("class Coin", "# A comment.\n\nclass Coin")]
)
def test_comments_other_code_and_the_folder_do_not_count(tmp_path, old, new):
    assert digests(tmp_path / "a") == digests(tmp_path / "b", old, new)


def test_a_comment_does_not_stop_a_study_from_resuming(tmp_path):
    (tmp_path / "neighbour.py").write_text("def extra():\n    return 7\n")
    options = {"steps": 1, "out": tmp_path / "runs", "debug": True}
    for comment in ("", "# A comment.\n"):
        (tmp_path / "coin.py").write_text(comment + MODEL)
        result = ds.run(f"{tmp_path}/coin.py:Coin", "random", **options)
    assert result.reused == 1
