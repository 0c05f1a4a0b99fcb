import pytest
from study_help import assert_same_tables, write_map

import decisim as ds

STUDY = """\
# Vallée
world = "forage"
mechanisms = ["lazy", { greedy = 2, "rules.py:stay" = 1 }]
steps = 6
runs = 2
seed = 1

[set]
agents = 4

[vary]
map = ["maps/é.csv"]
lazy.slack = [0.5, 1]
map_max = ["none", 20]

[shifts]
3 = { regrowth = 0, map = "maps/dry.csv" }
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_works_from_any_folder(tmp_path_factory, monkeypatch, encoding):
    folder = tmp_path_factory.getbasetemp() / "study"  # One path, so the rule compiles once.
    (folder / "maps").mkdir(parents=True, exist_ok=True)
    write_map(folder / "maps" / "é.csv")
    write_map(folder / "maps" / "dry.csv", level=1)
    (folder / "rules.py").write_text("def stay(model, state, chance):\n    return 0\n")
    (folder / "study.toml").write_text(STUDY, encoding=encoding, newline="\r\n")
    found = ds.Study.from_file(folder / "study.toml").run()
    monkeypatch.chdir(folder)
    expected = ds.Study(
        "forage",
        ["lazy", "greedy*2+rules.py:stay*1"],
        steps=6,
        runs=2,
        seed=1,
        set={"agents": 4},
        vary={"map": ["maps/é.csv"], "lazy.slack": [0.5, 1], "map_max": [None, 20]},
        shifts={3: {"regrowth": 0, "map": "maps/dry.csv"}},
    )
    assert_same_tables(found, expected.run())
    assert found.runs["map"].unique().to_list() == ["maps/é.csv"]


START = b'world = "forage"\nmechanisms = ["greedy"]\n'


def test_backslashes_in_paths_and_a_code_page_in_comments_work(tmp_path):
    (tmp_path / "maps").mkdir()
    write_map(tmp_path / "maps" / "r25.csv")
    rest = "# Vallée\r\n[vary]\r\nmap = ['maps\\r25.csv']".encode("cp1252")
    (tmp_path / "study.toml").write_bytes(START + rest)
    study = ds.Study.from_file(tmp_path / "study.toml")
    assert study.combinations()["map"].to_list() == ["maps/r25.csv"]


def test_a_default_path_starts_at_the_studys_folder_too(tmp_path):
    write_map(tmp_path / "home.csv")
    (tmp_path / "home.py").write_text(
        "import pathlib, decisim as ds\nclass Home(ds.Forage): map = pathlib.Path('home.csv')\n"
    )
    (tmp_path / "s.toml").write_text('world = "home.py:Home"\nmechanisms = ["lazy"]\nsteps = 0')
    result = ds.Study.from_file(tmp_path / "s.toml").run()
    assert result.settings["set"]["map"] == str(tmp_path / "home.csv")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "`world` is missing"),
        (START + b"step = 3", "Did you mean 'steps'"),
        (b'model = "forage"', "is `world`"),
        (START + b"steps = 1.000", "Cannot read `steps`: 1.0. Write steps = 1000"),
        (START + b"[shifts]\n5 = { regrowth = 0 }\n05 = { regrowth = 2 }", "given twice"),
        (START + "runs =\xa03".encode(), r"line 3.*'runs =\\xa03'"),
        (START.replace(b"\n", b"\r") + b"runs = '3'", "Cannot read `runs`: '3'"),
        (START + b"[very]", "Did you mean 'vary'"),
        (START + b"runs = true", "Cannot read `runs`"),
        (START + b"[set]\nruns = 3", "belongs at the top"),
        (START + b"[shifts]\nlater = { regrowth = 0 }", "Cannot read `shifts`"),
        (START + b"[vary]\nregrowth = { min = 1, max = 2 }", "Choose from: high, log, low"),
        (START + b'[set]\nmap = "C:\\maps\\a.tif"', "line 4.*Write paths with /"),
        (START + b'[set]\nmap = "maps\\r25.tif"', "escape. Write paths with /"),
        (START + '[set]\nmap = "é.tif"'.encode("cp1252"), "Save the file as UTF-8"),
        (b'world = "forage"\nmechanisms = [3]', "Cannot read `mechanisms`"),
        (b'world = "forage"\nmechanisms = [{ greedy = "x" }]', "whole number"),
    ],
)
def test_mistakes_name_the_file_the_key_and_the_fix(tmp_path, content, reason):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(ds.InputError, match=rf"study\.toml: .*{reason}"):
        ds.Study.from_file(tmp_path / "study.toml")


def test_the_example_is_a_valid_study(request):
    assert len(ds.Study.from_file(request.config.rootpath / "examples" / "scarcity.toml")) == 180
