import polars as pl
import pytest
from typer.testing import CliRunner

import decisim as ds
from decisim.cli.main import app
from decisim.papers import huggett1993
from decisim.papers.reproduction import reproduce


def test_the_command_sets_our_prices_beside_the_published_ones(tmp_path, monkeypatch):
    tiny = huggett1993.plan(design=huggett1993.Design("tiny", 1, 200, [2.0, 4.0], asset_points=150))
    monkeypatch.setattr(huggett1993, "plan", lambda full: tiny)
    ran = CliRunner().invoke(app, ["reproduce", "huggett1993", "--out", str(tmp_path)])
    assert ran.exit_code == 0, ran.exception
    assert "holds          The interest rate rises as the credit limit loosens." in ran.stdout
    assert "does not hold  The bond prices are those in Huggett's table." in ran.stdout
    assert pl.read_csv(tmp_path / "tables" / "claims.csv")["found"][0] < 0
    prices = pl.read_csv(tmp_path / "tables" / "bond-prices.csv")
    assert prices["capped"].to_list() == pytest.approx([1.0128, 0.9981, 1.0459, 1.0075], abs=1e-3)


def test_other_prices_give_other_verdicts():
    prices = huggett1993.PUBLISHED.with_columns(exact="huggett", capped="huggett")
    prices = prices.with_columns(annual_rate=pl.col("exact") - 0.9)
    verdicts = [claim.verdict() for claim in huggett1993.claims(prices)]
    assert verdicts == ["does not hold"] * 3 + ["holds", "does not hold"]


def test_a_folder_with_other_files_is_refused_and_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ds.InputError, match="already holds other files"):
        reproduce("huggett1993", tmp_path)
    with pytest.raises(ds.InputError, match="Cannot use"):
        reproduce("huggett1993", tmp_path / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_wrong_name_or_option_is_refused(tmp_path):
    with pytest.raises(ds.InputError, match="Did you mean 'huggett1993'"):
        reproduce("hugget", tmp_path)
    with pytest.raises(ds.InputError, match="has no maps"):
        reproduce("huggett1993", tmp_path, maps=tmp_path)
