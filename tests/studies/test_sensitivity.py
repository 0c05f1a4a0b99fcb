import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import decisim as ds
from decisim.analysis import indices
from decisim.analysis.sensitivity import IncompleteIndices
from decisim.studies import samples
from decisim.views import sections

UNIT, CIRCLE = {"low": 0, "high": 1}, {"low": -math.pi, "high": math.pi}
# Ishigami's function with a = 7 and b = 0.1: the variances from x, from y, and from x with z.
_X, _Y, _XZ = (1 + 0.1 * math.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * math.pi**8 / 225
ISHIGAMI = {
    "first_order": np.array([_X, _Y, 0]) / (_X + _Y + _XZ),
    "total": np.array([_X + _XZ, _Y, _XZ]) / (_X + _Y + _XZ),
}


def ishigami(x, y, z):
    return np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x)


class Formulas(ds.Forage):
    """Its metrics are known functions of its parameters."""

    presentation = ds.Presentation(headline={"linear": "higher"})
    size = (3, 3)
    agents = 1
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    count: int = ds.setting(1, ge=1)
    rate: float = 1.0
    sigma: float = 1.0
    fails_above: float = 9.0

    def metrics(self, series):
        if self.x > self.fails_above:
            raise ValueError("x is too large")
        return {
            "ishigami": ishigami(self.x, self.y, self.z),
            "linear": self.sigma * self.x - 2 * self.y + self.count + math.log2(self.rate),
            "product": self.x * self.y,
            "patchy": self.x if self.y < 0.9 else math.nan,
            "constant": 3.0,
        }


def study(vary, sample, points, mechanisms="random", **more):
    return ds.Study(Formulas, mechanisms, steps=0, vary=vary, sample=sample, points=points, **more)


def covers(table, name, truth):
    low, high = np.asarray(table[f"{name}_low"]), np.asarray(table[f"{name}_high"])
    return (low <= truth) & (truth <= high)


def test_ishigamis_indices_lie_within_their_intervals():
    result = study(dict.fromkeys("xyz", CIRCLE), "saltelli", 256, seed=1).run(jobs=1)
    table = result.sensitivity("ishigami")
    assert table["parameter"].to_list() == ["x", "y", "z"]
    for name, truth in ISHIGAMI.items():
        assert covers(table, name, truth).all()
    # The intervals are narrow enough to show that z acts only through an interaction.
    assert table["first_order_high"][2] < table["first_order_low"][1]
    assert table["total_low"][2] > 0


def bare(function, points, seed, span=(-math.pi, math.pi)):
    """A Saltelli design's outcomes by block, point and run, without any simulation."""
    blocks = samples.saltelli(
        dict.fromkeys("xyz", samples.Range(*span, False, False)), points, seed
    )
    return function(*(np.reshape(blocks.values(key), (points, 5, 1)) for key in "xyz"))


def test_the_intervals_cover_over_many_seeds():
    seeds = 40
    tables = [indices.sobol(bare(ishigami, 128, seed)) for seed in range(seeds)]
    for name, truth in ISHIGAMI.items():
        hits = sum(covers(table, name, truth).astype(int) for table in tables)
        assert (hits >= stats.binom.ppf(0.001, seeds, 0.95)).all()


def test_any_number_of_points_gives_saltellis_estimators():
    values = bare(ishigami, 50, 0) + 1000
    a, b, *mixed = (values - values[:, :2].mean())[:, :, 0].T
    found, variance = indices.sobol(values), np.var([a, b])
    assert found["first_order"] == pytest.approx([np.mean(b * (m - a)) / variance for m in mixed])
    assert found["total"] == pytest.approx([np.mean((m - a) ** 2) / 2 / variance for m in mixed])


def test_replicates_take_the_noise_out_of_the_indices():
    signal = bare(lambda x, y, z: x, 512, 0, (0, 1))
    values = signal + np.random.default_rng(0).normal(0, 12**-0.5, (512, 5, 4))
    # With one run, noise is half of the variance, and counts in every total index.
    for runs, truth in ((1, [1, 0.5, 0.5]), (4, [1, 0, 0])):
        found = indices.sobol(values[:, :, :runs])
        standard_errors = (found["total_high"] - found["total"]) / 2
        assert (abs(found["total"] - truth) < 4 * standard_errors).all()
        assert (4 * standard_errors[1:] < 0.25).all()


def test_the_luck_of_a_seed_widens_the_intervals():
    def margin(slopes):
        found = indices.sobol(bare(lambda x, y, z: x + np.array(slopes) * y, 1024, 0))
        return found["total_high"][1] - found["total"][1]

    assert margin([0, 2, 0.5, 1.5]) > 3 * margin([1, 1, 1, 1])


MIXED = {
    "sigma": [1, 4],
    "x": UNIT,
    "count": {"low": 1, "high": 2},
    "rate": {"low": 1, "high": 8, "log": True},
    "lazy.slack": {"low": 0.1, "high": 0.9},
}


@pytest.fixture(scope="module")
def screened():
    return study(MIXED, "morris", 4, ["random", "lazy"]).run(jobs=1)


def test_morris_finds_the_effects_of_a_linear_function(screened):
    table = screened.sensitivity()
    assert table.columns[:3] == ["mechanism", "varied_sigma", "parameter"]
    assert table.filter(parameter="lazy.slack")["mechanism"].to_list() == ["lazy", "lazy"]
    assert len(table) == 2 * (3 + 4)
    for row in table.iter_rows(named=True):
        effect = {"x": row["varied_sigma"], "count": 1, "rate": 3, "lazy.slack": 0}
        found = [row[name] for name in ("mu", "mu_star", "mu_star_low", "mu_star_high", "sigma")]
        assert found == pytest.approx([effect[row["parameter"]]] * 4 + [0], abs=1e-9)


def test_morris_finds_signs_and_interactions():
    result = study({"y": {"low": -1, "high": 1}, "x": UNIT}, "morris", 60, levels=2).run(jobs=1)
    assert len(result.runs) == 4
    assert result.sensitivity("linear").row(0)[1:6] == pytest.approx(("y", 4, 4, 4, -4))
    y, x = result.sensitivity("product").iter_rows(named=True)
    # The effect of x is y, which is -1 or 1. That of y is 2x, which is 0 or 2.
    assert x["mu_star"] == 1
    assert abs(x["mu"]) < 4 / math.sqrt(60)
    assert abs(y["mu_star"] - 1) < 4 / math.sqrt(60)
    assert y["sigma"] ** 2 == pytest.approx(y["mu"] * (2 - y["mu"]) * 60 / 59)
    margin = stats.t.ppf(0.975, 59) * y["sigma"] / math.sqrt(60)
    assert y["mu_star_high"] - y["mu_star"] == pytest.approx(margin)


def test_points_that_coincide_run_once_and_count_each_time():
    vary = {"count": {"low": 1, "high": 3}, "agents": {"low": 1, "high": 2}}
    result = study(vary, "saltelli", 1024).run(jobs=1)
    assert len(result.runs) == 6
    table = result.sensitivity()
    assert table["points"].to_list() == [1024, 1024]
    assert covers(table, "first_order", [1, 0]).all()
    assert table["total"][1] == 0


def test_mechanisms_are_compared_at_the_designs_points():
    vary = {key: {"low": 0.1, "high": 0.9} for key in ("lazy.slack", "logit.temperature")}
    result = study(vary, "saltelli", 4, ["random", "lazy", "logit"]).run(jobs=1)
    assert len(result.runs) == 1 + 8 + 8
    assert "averaged over 16 settings" in result.answer()
    assert "has no indices" in str(result)


@pytest.mark.parametrize("sample", ["saltelli", "morris"])
def test_a_folder_takes_more_points_and_gives_the_same_indices(sample, tmp_path):
    vary = {"y": UNIT, "x": UNIT}
    first = study(vary, sample, 4).run(tmp_path, jobs=1)
    larger = study(dict(reversed(vary.items())), sample, 6)
    assert larger.run(tmp_path, jobs=1).reused == len(first.runs)
    expected = larger.run(jobs=1).sensitivity("product").sort("parameter")
    assert ds.load(tmp_path).sensitivity("product").sort("parameter").equals(expected)


def test_runs_without_a_value_are_counted_wherever_the_indices_appear():
    with pytest.warns(UserWarning, match="runs failed"):
        result = study({"x": UNIT, "y": UNIT}, "saltelli", 16, set={"fails_above": 0.875}).run(
            jobs=1
        )
    blocks = result.settings["blocks"]
    lost = int((np.maximum(blocks["a"]["x"], blocks["b"]["x"]) > 0.875).sum())
    said = f"For random, {lost} of 16 points are left out"
    with pytest.warns(IncompleteIndices, match=said):
        assert result.sensitivity()["points"].to_list() == [16 - lost] * 2
    with pytest.warns(IncompleteIndices, match="no finite patchy"):
        assert result.sensitivity("patchy")["points"][0] <= 16 - lost
    assert said in str(result)
    assert said in result.plot("sensitivity").caption
    result.runs = result.runs.head(9)
    with pytest.raises(ds.InputError, match="of 16 points are complete"):
        result.sensitivity()


def test_the_terminal_and_the_report_show_the_indices(screened, monkeypatch):
    assert ["lazy", "4", "x", "4", "±", "0", "4"] in [
        line.split()[:7] for line in str(screened).splitlines()
    ]
    monkeypatch.setattr(sections, "_drawn", lambda known, names: {n: n in known for n in names})
    found = {section.title: section for section in sections.sections_of(screened)}
    assert found["Sensitivity"].tables["sensitivity"].equals(screened.sensitivity())
    assert found["Sensitivity"].figures == {"sensitivity:linear": True}
    assert not found["Settings"].tables["settings"]["setting"].str.starts_with("blocks").any()


def test_the_figure_has_each_value_in_its_row(screened):
    axes = screened.plot("sensitivity:linear").axes[2]
    assert axes.get_title("left") == "varied_sigma = 4"
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert names == ["x", "rate", "count", "lazy.slack"]
    drawn = {names[round(place)]: value for value, place in axes.lines[-1].get_xydata()}
    assert drawn == pytest.approx({"x": 4, "rate": 3, "count": 1, "lazy.slack": 0})


def test_indices_that_do_not_exist_are_refused(screened):
    with pytest.raises(ds.InputError, match=r"constant is the same at every point.*vary: .*linear"):
        screened.sensitivity("constant")
    with pytest.raises(ds.InputError, match="same at every point"):
        screened.plot("sensitivity:constant")
    with pytest.raises(ds.InputError, match="Did you mean 'linear'"):
        screened.sensitivity("liner")
    other = study({"x": UNIT}, "sobol", 2).run(jobs=1)
    for ask in (other.sensitivity, lambda: other.plot("sensitivity")):
        with pytest.raises(ds.InputError, match='sample = "saltelli" or "morris"'):
            ask()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": 10**12}, "at most 33,333 points"),
        ({"points": 2}, "4 or more"),
        ({"points": None}, "add points = 64"),
        ({"points": "64"}, "without quotes"),
        ({"vary": {"x": [1, 2]}}, "need a range"),
        ({"levels": 4}, "belongs to"),
        ({"sample": "morris", "levels": 3}, "even number"),
        ({"points": {"y": [1]}}, "nothing is sampled"),
        ({"points": {"x": [1]}}, "x is in both the table and `vary`"),
    ],
)
def test_a_bad_design_is_refused(arguments, message):
    with pytest.raises(ds.InputError, match=message):
        study(**{"vary": {"x": UNIT}, "sample": "saltelli", "points": 8} | arguments)


@pytest.mark.parametrize("form", [dict, pl.DataFrame])
def test_each_row_of_a_table_is_run_with_each_listed_value(form):
    points = form({"x": [0.5, 2.0], "count": [3, 1]})
    runs = study({"y": [0, 1]}, None, points).run(jobs=1).runs
    expected = [(0.5, 3, 0, 3.5), (2, 1, 0, 3), (0.5, 3, 1, 1.5), (2, 1, 1, 1)]
    assert runs.select("x", "count", "y", "linear").rows() == expected


def from_file(folder, table, more=""):
    (folder / "points.csv").write_text(table)
    text = f'world = "forage"\nmechanisms = ["greedy", "lazy"]\npoints = "points.csv"\n{more}'
    (folder / "study.toml").write_text(text)
    return ds.Study.from_file(folder / "study.toml")


def test_a_study_file_finds_its_table_beside_it(tmp_path):
    table = "Consumption;lazy.slack;start\n1,5;0,2;1,2\n1,5;0,4;none\n"
    assert from_file(tmp_path, table).combinations().rows() == [
        ("greedy", 1.5, None, "1,2"),
        ("lazy", 1.5, 0.2, "1,2"),
        ("greedy", 1.5, None, None),
        ("lazy", 1.5, 0.4, None),
    ]


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        ("consumtion,agents\n2,3", "", "points.csv, header: .*Did you mean 'consumption'"),
        ("consumption,agents\n2,3\n,4", "", "points.csv, line 3: `consumption` is empty"),
        ("consumption,agents\n2,3\n-1,4", "", "points.csv, line 3: .*consumption=-1"),
        ("consumption,agents\n2,3\n3,4.5", "", "points.csv, line 3: .*agents=4.5"),
        ("consumption,agents\n2,3\n3,3\n2.0,3", "", "points.csv, line 4 repeats line 2"),
        ('start,agents\n"1,1",3\n"9,9",3', '[set]\nsize = "4x4"', "line 3: .*outside the map"),
        ("consumption,agents\n2,3", "[set]\nregrowth = -1", "study.toml: forage: regrowth=-1"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(table, more, message, tmp_path):
    with pytest.raises(ds.InputError, match=message):
        from_file(tmp_path, table, more)
