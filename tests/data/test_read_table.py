import gzip

import numpy as np
import polars as pl
import pytest

from decisim.data import cells, delimited
from decisim.data.table import read_table
from decisim.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name)

    return read


def contents(table):
    return {name: table.values(name) for name in table.names}


CLEAN = "size,rule,rate\n10,a b,0.5\n20,c,\n30,d,-2\n"
VALUES = {"size": [10, 20, 30], "rule": ["a b", "c", "d"], "rate": [0.5, None, -2]}
FORMS = {
    "clean": (CLEAN, [2, 3, 4]),
    "bom and crlf": ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3, 4]),
    "utf-16 and tabs": (CLEAN.replace(",", "\t").encode("utf-16"), [2, 3, 4]),
    "german excel": ("sep=;\nsize;rule;rate\n10;a b;0,5\n20;c;#N/A\n30;d;−2", [3, 4, 5]),
    "title": ("Points,,\n,,\nsize,rule,rate\n10,a b,.5\n\n,,\n20,c,.\n30,d,-2\n\n", [4, 7, 8]),
    "write.csv": ('"","size","rule","rate"\n"1",10,"a b",.5\n"2",20,c,NA\n"3",30,d,-2', [2, 3, 4]),
    "write.table": ('"size" "rule" "rate"\n"1" 10 "a b" .5\n"7" 20 c NA\n"3" 30 d -2', [2, 3, 4]),
    "aligned": (' size  rule  rate\n 10 "a b"  0.5 \n 20   c    .a\n 30\td -2.0\n', [2, 3, 4]),
    "padded": ('size, rule ,rate\n10, "a b", 0.5,,\n20 ,c, \n30,d,-2,\n', [2, 3, 4]),
}


@pytest.mark.parametrize(("content", "lines"), FORMS.values(), ids=FORMS)
def test_each_form_gives_the_same_cells_and_its_own_lines(read, content, lines):
    table = read(content)
    assert contents(table) == VALUES
    assert table.lines.tolist() == lines
    assert table.where(1) == f"t.csv, line {lines[1]}"
    np.testing.assert_array_equal(table.numbers("Rate"), [0.5, np.nan, -2])


def test_frames_and_binary_files_give_the_same_cells(read, tmp_path):
    pandas = pytest.importorskip("pandas")
    columns = VALUES | {"rate": [0.1, None, -2.0]}
    pl.DataFrame(columns).write_parquet(tmp_path / "t.parquet")
    frame = pandas.DataFrame(columns).astype({"rate": "float32", "rule": "category"})
    frame.to_stata(tmp_path / "t.dta", write_index=False)
    files = tmp_path / "t.parquet", str(tmp_path / "t.dta")
    for source in (columns, pl.DataFrame(columns), frame.set_index("size"), *files):
        table = read_table(source)
        assert contents(table) == columns
        assert table.where(2).endswith(", row 3")
    assert contents(read(gzip.compress(CLEAN.encode()), "t.csv.gz")) == VALUES


def test_one_column_may_have_decimal_commas(read):
    assert contents(read("rate\n0,5\n0,75\n")) == {"rate": [0.5, 0.75]}


def test_whatever_is_left_out_or_filled_in_has_a_note(read):
    table = read('By step\nstep,a,b,\n1,2,"two\nlines",x\n2,3\n')
    assert table.lines.tolist() == [3, 5]
    assert table.notes == [
        "Left out: 1 line above the header.",
        "A quoted cell spans several lines, first at line 3.",
        "The last cells are taken as missing in 1 row shorter than the header, first at line 5.",
        "Column 4 has no name, and is not used.",
    ]


def test_an_exact_name_wins_and_two_near_ones_are_refused(read):
    table = read("Mean Wealth,k,K,a.b,a-b\n1,2,3,4,5\n")
    assert [table.find(n) for n in ("mean_wealth", "K", "mean")] == ["Mean Wealth", "K", None]
    with pytest.raises(InputError, match=r"'a\.b' and 'a-b'"):
        table.find("a_b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("step,a\n1,2\n\n2,about 3\n", "t.csv, line 4: `a` is 'about 3', which is not a number"),
        ("step,a\n1,Inf\n", "line 2: `a` is 'Inf'"),
        ('step,a\n1,950\n2,"1,234"\n', "line 3: `a` is '1,234', which may be a fraction or"),
        ("step;a\n1;.\n2;1.234\n", "line 3: `a` is '1.234', which may be a fraction or"),
        ("step\ta\tb\n1\t1.234\t0,5\n", "line 2: `a` is '1.234', which may be a fraction or"),
        ("step,a\n1,2,5\n2,3,5\n", "line 2 has 3 cells, but the header has 2"),
        ("step a b\n1 2 3\n2 3\n", "line 3 has fewer cells"),
        ('step,a,b\n1,2,x\n2,2,5" nail\n3,3,x\n4,4,6" nail\n', "line 3 has a quote"),
        ("step,a,a\n1,2,3\n", "could each be `a`"),
        ("1,2\n3,4\n", "no header"),
        ("step,a\n", "no rows"),
        (",,\n", "empty"),
        ("step,a,é\n1,2,3\n".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers("a")


def test_other_sources_are_refused(read, tmp_path):
    for name, message in [("t.xlsx", "as CSV"), ("t.dta", "as CSV"), ("t.parquet", "not a whole")]:
        with pytest.raises(InputError, match=message):
            read(CLEAN, name)
    for source, message in [
        (tmp_path / "absent.csv", "Cannot read"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1 values"),
        ({"a": 1}, "must be a list"),
        ([1, 2], "not list"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(source)


def test_the_limits_hold(read, monkeypatch):
    monkeypatch.setattr(cells, "MAX_ROWS", 2)
    for attempt in (lambda: read(CLEAN), lambda: read_table(VALUES)):
        with pytest.raises(InputError, match="3 rows, and a table may have 2"):
            attempt()
    monkeypatch.setattr(delimited, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="Save it as Parquet"):
        read(CLEAN)
