import csv
import io
import re

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from decisim.views.latex import latex_text
from decisim.views.tables import blocks, cell_text, csv_text, text_columns, widths


@given(st.text(st.sampled_from("=+-@\t ,\"'\na1\\{}$%&_[*"), min_size=1, max_size=6))
def test_any_text_is_one_harmless_cell(text):
    table = pl.DataFrame({"label": [text], "x": [-1.5]})
    _, (cell, number) = csv.reader(io.StringIO(csv_text(table)))
    assert cell in (text, f"'{text}")
    assert re.fullmatch("-1+", cell) or not cell.lstrip().startswith(tuple("=+-@"))
    assert number == "-1.5"
    line = latex_text(text_columns(table)).splitlines()[5].removesuffix(r" & $-$1.5 \\")
    assert not set(re.sub(r"\\textbackslash\{\}|\\[{}$%&_]|\{[\[*]\}", "", line)) & set(
        "\\{}$%&_[*"
    )


def test_a_negative_number_in_a_column_of_text_stays_a_number():
    assert csv_text(pl.DataFrame({"a": ["-0.56", "-1+A1"]})) == "a\n-0.56\n'-1+A1\n"


def test_numbers_read_well():
    values = [1234567.8, 9999.7, 1234.56, 12.0, -0.012345, 1e-9, float("inf"), float("nan"), 10**7]
    texts = ["1,234,568", "10,000", "1,235", "12", "−0.01235", "1.000e−09", "inf", "", "10000000"]
    assert [cell_text(value) for value in values] == texts


def test_digits_follow_the_interval_and_a_parameter_keeps_its_own():
    row = {"discount": 0.99322, "mean": 415.31234, "low": 415.30112, "high": 415.32356}
    cells = [column.cells[0] for column in text_columns(pl.DataFrame([row]))]
    assert cells == ["0.99322", "415.312", "415.301", "415.324"]


@given(st.lists(st.integers(1, 200), max_size=8), st.integers(1, 30))
def test_blocks_fit_the_page_and_lose_no_column(lengths, numbers):
    texts = {f"text_{n}": ["x" * length, "y"] for n, length in enumerate(lengths)}
    table = pl.DataFrame(texts | {f"number_{n}": [-1234.5678, 1.0] for n in range(numbers)})
    found = blocks(text_columns(table), 76)
    assert {column.name for block in found for column in block} >= set(table.columns)
    assert all(sum(widths(block, 76)) + 2 * len(block) <= 76.01 for block in found)


def test_a_long_table_is_split_into_pages():
    text = latex_text(text_columns(pl.DataFrame({"a": range(100)})))
    assert text.count(r"\begin{tabular}") == 3
    assert re.findall(r"^(\d+) ", text, re.MULTILINE) == [str(n) for n in range(100)]
    one_cell = pl.DataFrame({"seeds": ["1234567890, " * 1000]})
    assert latex_text(text_columns(one_cell)).count(r"\begin{tabular}") > 3
