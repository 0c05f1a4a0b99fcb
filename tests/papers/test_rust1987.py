import pytest

import decisim as ds
from decisim.papers.rust1987 import BUSES, COSTS


@pytest.mark.parametrize(
    ("discount", "estimates", "errors", "log_likelihood"),
    [
        (0.9999, (10.0750, 2.2930), (1.351, 0.554), -163.584),
        (0, (7.6358, 71.513), (0.582, 10.98), -165.459),
    ],
)
def test_the_estimates_are_rusts(discount, estimates, errors, log_likelihood):
    table = ds.fit("bus-engine", BUSES, ["random", "logit"], free=COSTS, discount=discount).table
    logit, random = table.to_dicts()
    assert [logit[name] for name in COSTS] == pytest.approx(estimates, abs=0.002)
    assert [logit[f"{name}_se"] for name in COSTS] == pytest.approx(errors, rel=0.001)
    assert logit["log_likelihood"] == pytest.approx(log_likelihood, abs=0.001)
    assert (random["replacement_cost"], random["bic"]) == (None, pytest.approx(2 * 4292 * 0.693147))


def test_the_reproduction_judges_its_claims(tmp_path):
    found = ds.reproduce("rust1987", tmp_path)
    assert found.claims["verdict"].to_list() == ["holds"] * 3
    assert "Table IX" in found.report.read_text(encoding="utf-8")
