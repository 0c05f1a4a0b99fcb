"""Edge lists, GraphML, NetworkX graphs and pairs all give the graph that they describe."""

import gzip
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds
from decisim.maps import remembered, text
from decisim.spaces import graph as limits
from decisim.spaces.graph_files import as_graph

NAMED = {("Ann Lee", "Bob"): 0.5, ("Bob", "Zoë"): 2, ("Ann Lee", "Zoë"): 1.25}
NUMBERED = {(1, 2): 0.5, (2, 10): 2, (1, 10): 1.25}
NAMED_ROWS = "Ann Lee,Bob,0.5\nBob,Zoë,2\nZoë,Ann Lee,1.25\n"
SPACED_ROWS = "1 2 0.5\n2 10 2\n10 1 1.25\n"


def links(graph):
    weights = [None] * len(graph.sources) if graph.weights is None else graph.weights
    found = zip(graph.sources, graph.targets, weights, strict=True)
    by_name = {(graph.names[one], graph.names[other]): weight for one, other, weight in found}
    assert len(by_name) == len(graph.sources)
    return by_name


@pytest.fixture
def read(tmp_path):
    def read(content, name="links.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return as_graph(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        NAMED_ROWS,
        "SOURCE,Target,Weight (km)\r\n" + NAMED_ROWS.replace("\n", "\r\n"),
        ("from\tto\tw\n" + NAMED_ROWS.replace(",", "\t")).encode("utf-16"),
        "\ufeffFriends, 2020;;\n;;\nvon;nach;weight\n"
        + NAMED_ROWS.replace(",", ";").replace(".", ",").replace("\n", "\n\n;;\n"),
        "Who knows whom\n# a comment\n" + NAMED_ROWS,
        'weight,note,to,from\n"0,5","a, b",Bob,"Ann Lee"\n2,,Zoë,Bob\n"1,25",x,Ann Lee,Zoë\n',
        '"Ann Lee" Bob 0.5\nBob  Zoë 2\n Zoë "Ann Lee" 1.25',
        ",a,b,weight\n0,Ann Lee,Bob,0.5\n1,Bob,Zoë,2\n2,Zoë,Ann Lee,1.25\n",
        '"a" "b" "weight"\n"1" "Ann Lee" "Bob" 0.5\n"2" "Bob" "Zoë" 2\n"3" "Zoë" "Ann Lee" 1.25\n',
        NAMED_ROWS + "Bob , Ann\xa0Lee , 0.5\nBob,Zoe\u0308,2\nBob,Bob,7\n",
        "sep=:\n" + NAMED_ROWS.replace(",", ":"),
    ],
)
def test_named_nodes_as_people_save_them(read, content):
    graph = read(content)
    assert (list(graph.names), links(graph)) == (["Ann Lee", "Bob", "Zoë"], NAMED)


@pytest.mark.parametrize(
    "content",
    [
        SPACED_ROWS,
        SPACED_ROWS.replace(".", ","),
        SPACED_ROWS.replace(" ", "|"),
        "Links from A to B\n" + SPACED_ROWS,
        "My network\n" + SPACED_ROWS.replace("2\n", "2  # the main road\n"),
        "% sym\n1 2 0.5 1999\n2 10 2 2004\n10 1 1.25 2001\n",
        "# weight source target\n0.5 1 2\n2 2 10\n1.25 1.0e+01 1.0\n",
        "1 2 {'weight': 0.5}\n2 10 {'a': 'b c', 'weight': 2}\n10 1 {'weight': np.float64(1.25)}\n",
    ],
)
def test_numbered_nodes_as_programs_save_them(read, content):
    graph = read(content, "links.txt")
    assert (list(graph.names), links(graph)) == ([1, 2, 10], NUMBERED)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\nc,d\n", ["ab", "cd"]),
        ("u v\nv w\n", ["uv", "vw"]),
        ("node1,node2\na,b\n", ["ab"]),
        ("n1,n2\nn3,n4\n", [("n1", "n2"), ("n3", "n4")]),
        ("who,whom\n1,2\n", [(1, 2)]),
        ("007,7\n", [("007", "7")]),
        ("a,b,friend\nb,c,foe\n", ["ab", "bc"]),
        ("from,to,year\na,b,1999\n", ["ab"]),
        ('"#x",#y\n', [("#x", "#y")]),
    ],
)
def test_a_header_is_told_from_a_link_and_a_weight_from_other_columns(read, content, expected):
    assert links(read(content)) == dict.fromkeys(map(tuple, expected))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n# nothing\n", "it is empty"),
        ("source,target\n", "no links"),
        ("a,b\nc\nb,c\n", "line 2 has 1 cell"),
        ("a\na,b\nb,c\n", "line 1 has 1 cell"),
        ("source,target\na,b\nc,\n", "line 3 has an empty cell"),
        ("1,2\n2,3\n3,NA\n", "line 3 has 'NA'"),
        ("0.5,1\n0.25,2\n", "line 1 has '0.5', where a node"),
        ("a,b,1\nb,c,heavy\n", "line 2 has 'heavy', where a weight"),
        ("a,b,1\nb,c,inf\n", "line 2 has 'inf'"),
        ("a;b;1,200\nb;c;3\n", "line 1 .* fraction or thousands"),
        ("a,b,0,5\nb,c,1,5\n", "line 1 .* one number or two"),
        ("source,target,weight\na,b,0,5\n", "line 2 has 4 cell"),
        ("a,b,1\nb,c,1\na,b,2\n", "line 1 and line 3 .* weights 1 and 2"),
        ("a,b,1\nb,a,2\n", "directed=True"),
        ("from,to,cost,length\na,b,1,2\n", "'cost' or 'length'"),
        ("person,friend\na,b\nb,c\nc,a\n", "line 1 .* header or a link"),
        ("from,to\na,b\nfrom,to\n", "line 3 .* repeats the header"),
        ("New York Boston\nSan Diego Reno\n", "line 1 has 3 words"),
        ('a,b\n"b,c\n', "line 2 .* not closed"),
        ("#a,#b\nc,#a\n", "line 1 .* comment or a link"),
        ("0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n", "adjacency matrix"),
        ("Source,Target,Type\na,b,Directed\nb,c,Undirected\n", "line 3"),
        ("%%MatrixMarket matrix\n3 3 1\n1 2 1\n", "Matrix Market"),
        ("*Vertices 2\n", "Pajek"),
        ("é,b\n".encode("latin-1"), "UTF-8"),
        ("<?xml version='1.0'?>\n<graphml><graph>", "not valid GraphML.*line 2"),
        (
            "<graphml><graph><node id='a'/>\n<edge source='a' target='b'/></graph></graphml>",
            "line 2",
        ),
    ],
)
def test_what_is_malformed_or_ambiguous_is_named(read, content, message):
    with pytest.raises(ds.InputError, match=f"links.csv: .*{message}"):
        read(content)


def test_direction_comes_from_the_caller_then_from_the_file(read):
    assert links(read("b,a\n")) == {("a", "b"): None}
    assert links(read("b,a\n", directed=True)) == {("b", "a"): None}
    for content in ("# Directed graph\nb a\n", "Source,Target,Type\nb,a,Directed\n"):
        assert links(read(content)) == {("b", "a"): None}
        assert not read(content, directed=False).directed
    assert set(links(as_graph(nx.Graph([(1, 2)]), directed=True))) == {(1, 2), (2, 1)}


def test_weights_can_be_named_required_or_ignored(read):
    content = "from,to,Year,weight\na,b,1999,2\n"
    assert read(content, weight="year").weights == [1999]
    assert read(content, weight=False).weights is None
    for weight, message in (("cost", "no column 'cost'"), (True, "no weights")):
        with pytest.raises(ds.InputError, match=message):
            read("from,to\na,b\n", weight=weight)


def test_a_count_of_nodes_adds_those_without_links(read):
    assert list(read("0,2\n", nodes=4).names) == [0, 1, 2, 3]
    graph = read("2,4\n", nodes=4)
    assert (list(graph.names), links(graph)) == ([1, 2, 3, 4], {(2, 4): None})
    for content, message in (("0,4\n", "from 0 to 4"), ("a,b\n", "2 nodes, not 4")):
        with pytest.raises(ds.InputError, match=message):
            read(content, nodes=4)


@given(st.lists(st.tuples(*[st.integers(-3, 9)] * 2), min_size=1), st.booleans(), st.randoms())
def test_every_source_gives_the_links_of_networkx_in_any_order(
    tmp_path_factory, pairs, directed, rng
):
    expected = (nx.DiGraph if directed else nx.Graph)(pairs)
    wanted = {
        each if directed else tuple(sorted(each)) for each in expected.edges if len({*each}) > 1
    }
    file = tmp_path_factory.mktemp("links") / "links.txt.gz"
    rng.shuffle(pairs)
    file.write_bytes(gzip.compress("".join(f"{one} {other}\n" for one, other in pairs).encode()))
    for source in (pairs, np.array(pairs), file):
        graph = as_graph(source, directed=directed)
        assert (list(graph.names), list(links(graph))) == (sorted(expected), sorted(wanted))


def test_networkx_and_graphml_keep_order_attributes_and_direction(tmp_path):
    source = nx.MultiDiGraph()
    source.add_nodes_from([("z", {"age": 3, "job": "cook"}), ("a", {"age": 5, "size": 0.5}), "m"])
    source.nodes["m"]["age"] = 1
    source.add_edges_from([("z", "a", {"weight": 2.0}), ("z", "a"), ("a", "z"), ("a", "a")])
    nx.write_graphml(source, tmp_path / "net.graphml")
    for graph in map(as_graph, (source, tmp_path / "net.graphml")):
        assert (graph.names, graph.directed) == (("z", "a", "m"), True)
        assert links(graph) == {("z", "a"): 3, ("a", "z"): 1}
        assert graph.attributes["age"].tolist() == [3, 5, 1]
        assert graph.attributes["job"].tolist() == ["cook", "", ""]
        np.testing.assert_array_equal(graph.attributes["size"], [np.nan, 0.5, np.nan])
        assert as_graph(graph) is graph
        assert links(as_graph(graph, directed=False, weight=False)) == {("z", "a"): None}


def test_only_graphml_needs_networkx(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    assert links(read(NAMED_ROWS)) == links(as_graph([(*k, v) for k, v in NAMED.items()])) == NAMED
    with pytest.raises(ds.InputError, match=r"decisim\[network\]"):
        read("<graphml/>", "net.graphml")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (5, "not from a int"),
        ([], "no nodes"),
        ([(1, 2), (1, 2, 3)], "Link 1"),
        (["ab"], "Link 0"),
        ([(1, None)], "lacks a node"),
        ([(1, 2, "x")], "weight 'x'"),
        ([(1, 2, np.nan)], "weight nan"),
        (np.eye(4), "adjacency matrix"),
        (np.array([[0.5, 1]]), "whole numbers"),
        ("missing.csv", "no file"),
    ],
)
def test_bad_sources_are_named(source, message):
    with pytest.raises(ds.InputError, match=message):
        as_graph(source)


def test_limits(read, monkeypatch):
    with pytest.raises(ds.InputError, match="200,000,000 links"):
        as_graph(np.broadcast_to(0, (limits.MAX_LINKS + 1, 2)))
    with pytest.raises(ds.InputError, match="20,000,000 nodes"):
        as_graph([(0, 1)], nodes=20_000_001)
    monkeypatch.setattr(limits, "MAX_NODES", 2)
    with pytest.raises(ds.InputError, match="2 nodes, not 3"):
        read(NAMED_ROWS)
    monkeypatch.setattr(text, "MAX_BYTES", 5)
    with pytest.raises(ds.InputError, match="MB"):
        read(NAMED_ROWS)


def test_a_file_is_remembered_until_it_changes(read, tmp_path, monkeypatch):
    monkeypatch.setattr(remembered, "_SETTLED_NS", -(10**9))
    first = read("1,2\n")
    assert as_graph(tmp_path / "links.csv") is first
    assert as_graph(tmp_path / "links.csv", directed=True).directed
    assert not first.sources.flags.writeable
    assert list(read("1,20\n").names) == [1, 20]
