import gc
import tempfile

import numpy as np
import polars as pl
import pytest
from study_help import SMALL, assert_same_tables, contents

import decisim as ds
from decisim.batch import plan, threads


def run(mechanisms=("greedy", "lazy"), **changes):
    return ds.run("forage", mechanisms, **{"steps": 20, "runs": 3, **SMALL} | changes)


def test_replicates_differ_and_any_number_of_workers_gives_the_same_tables():
    result = run(jobs=1)
    assert result.runs["mean_stock"].n_unique() == 6
    assert_same_tables(run(jobs=3), result)


def test_a_run_replays_alone_from_its_recorded_seed():
    row = run().runs.row(5, named=True)
    alone = run("lazy", runs=1, seed=row["seed"]).runs.row(0, named=True)
    assert (alone["mean_stock"], alone["agent_steps"]) == (row["mean_stock"], row["agent_steps"])


def test_replicates_share_their_starts_across_mechanisms():
    starts = run(record_agents=20).agents.filter(step=0).select("mechanism", "run", "row", "column")
    greedy, lazy = starts.partition_by("mechanism", include_key=False)
    assert greedy.equals(lazy)
    assert len(greedy.unique(["row", "column"])) > 3


@pytest.mark.parametrize("every", [1, 7, 20, 50])
def test_the_first_and_last_steps_are_recorded_at_any_interval(every):
    result = run("greedy", runs=1, record_every=every, record_agents=every, record_maps=every)
    for table in (result.series, result.agents, result.maps):
        assert table["step"].unique(maintain_order=True).to_list() == [*range(0, 20, every), 20]


def test_records_are_snapshots():
    result = run("greedy", runs=1, record_agents=1, record_maps=10)
    stocks = result.agents.group_by("step", maintain_order=True).agg(pl.mean("stock"))["stock"]
    np.testing.assert_allclose(stocks, result.series["mean_stock"])
    assert result.maps.group_by("step").agg(pl.sum("food"))["food"].n_unique() > 1


def test_stored_and_unstored_results_are_equal(tmp_path):
    mechanisms = ["greedy", "lazy*2+greedy*1"]
    stored = run(mechanisms, out=tmp_path)
    assert_same_tables(stored, run(mechanisms))
    assert ds.load(tmp_path).settings == run(mechanisms).settings


def test_large_records_stream_to_disk_while_the_run_goes_on(tmp_path, monkeypatch):
    expected, held = run(record_agents=1), []
    execute = threads.execute

    def watched(record, *rest):
        execute(record, *rest)
        held.append(sum(len(piece["step"]) for piece in record.tables.get("agents", [])))
        return record

    monkeypatch.setattr(plan, "HELD_ROWS", 25)
    monkeypatch.setattr(threads, "execute", watched)
    assert_same_tables(run(record_agents=1, out=tmp_path), expected)
    assert max(held) < 25 < len(expected.agents) / 6


def test_scratch_records_go_with_their_result(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = run(record_agents=5)
    assert result.folder is None
    assert len(list(tmp_path.iterdir())) == 1
    del result
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_one_failing_run_spares_the_others_and_is_tried_again(tmp_path, monkeypatch):
    execute = threads.execute

    def short_of_memory(record, *rest):
        if (record.job.composition.label, record.job.run) == ("lazy", 1):
            raise MemoryError("no room")
        return execute(record, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(threads, "execute", short_of_memory)
        with pytest.warns(UserWarning, match="1 of 6 runs failed"):
            result = run(out=tmp_path)
    expected = run()
    assert result.failed.drop("error").rows() == [("lazy", 1, expected.runs["seed"][1])]
    assert "no room" in result.failed["error"][0]
    assert "1 run failed" in repr(result)
    again = run(out=tmp_path)
    assert again.reused == 5
    assert_same_tables(again, expected)


def test_a_folder_in_which_all_failed_can_be_used_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(threads, "execute", lambda *_: 1 / 0)
        with pytest.raises(ds.RunError, match="ZeroDivisionError"):
            run(out=tmp_path)
    assert_same_tables(run(out=tmp_path, consumption=2), run(consumption=2))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"consumption": 2}, "`consumption` was 3.0, and is now 2.0"),
        ({"steps": 21}, "steps was 20, and is now 21"),
        ({"seed": 1}, "seed was 0"),
        ({"record_every": 2}, "record_every was None"),
        ({"shifts": {5: {"regrowth": 2}}}, "shifts has changed"),
        ({"mechanisms": "random"}, "would lose runs, such as mechanism=greedy, run=0"),
        ({"runs": 2}, "would lose runs"),
    ],
)
def test_other_results_are_never_clobbered(tmp_path, changes, reason):
    run(out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ds.InputError, match=reason):
        run(out=tmp_path, **changes)
    assert contents(tmp_path) == before


def test_a_folder_of_other_files_and_a_file_are_left_alone(tmp_path):
    (tmp_path / "runs.parquet").write_text("mine")
    for out, reason in ((tmp_path, "other files"), (tmp_path / "runs.parquet", "Cannot use")):
        with pytest.raises(ds.InputError, match=reason):
            run(out=out)
    assert contents(tmp_path) == {tmp_path / "runs.parquet": b"mine"}


@pytest.mark.parametrize(
    "changes", [{"runs": 0}, {"runs": 10**6}, {"jobs": 0}, {"seed": -1}, {"mechanisms": []}]
)
def test_bad_input_makes_no_folder(tmp_path, changes):
    with pytest.raises(ds.InputError):
        run(out=tmp_path / "out", **changes)
    assert not (tmp_path / "out").exists()


def test_progress_goes_from_what_was_stored_to_all(tmp_path):
    run(out=tmp_path, runs=1)
    seen = []
    run(out=tmp_path, progress=lambda done, total: seen.append((done, total)))
    assert (seen[0], seen[-1]) == ((2, 6), (6, 6))
