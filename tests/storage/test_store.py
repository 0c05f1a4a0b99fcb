import errno
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pytest
from study_help import SMALL, assert_same_tables, contents, small_study, write_map

import decisim as ds
from decisim.storage import index, store
from decisim.storage.folder import locked


class Crash(BaseException):
    pass


def stop_after(runs):
    def progress(done, total):
        if done >= runs:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def saving_each_run(monkeypatch):
    monkeypatch.setattr(store, "_LONGEST_WAIT", 0)


def test_a_crash_at_any_change_to_the_folder_loses_and_doubles_nothing(
    tmp_path, monkeypatch, saving_each_run
):
    first, extended = (small_study("greedy", runs=1, vary={"regrowth": v}) for v in ([1], [2, 1]))
    expected = extended.run()
    for allowed in itertools.count():
        folder, changes = tmp_path / str(allowed), itertools.count()
        first.run(folder)

        def or_crash(change, allowed=allowed, changes=changes):
            def changed(path, *rest, **options):
                if path.exists() and next(changes) >= allowed:
                    raise Crash  # A dead process cannot tidy up either.
                return change(path, *rest, **options)

            return changed

        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, or_crash(getattr(Path, name)))
            try:
                extended.run(folder, jobs=1)
                break
            except Crash:
                pass
        resumed = extended.run(folder)
        assert resumed.reused >= 1
        assert_same_tables(resumed, expected)
        assert not [*folder.glob("parts"), *folder.glob(".draft*")]
    assert allowed > 12


def test_a_killed_process_leaves_runs_that_load_and_resume(tmp_path):
    arguments = {"steps": 12, "runs": 2000, "set": SMALL}  # Tiny runs end many at a time.
    code = (
        "import sys, time, decisim as ds\n"
        f"study = ds.Study('forage', 'greedy', **{arguments})\n"
        "dawdle = lambda done, total: time.sleep(0.3 + 99 * (done > 0))\n"
        "study.run(sys.argv[1], jobs=1, progress=dawdle)"
    )
    study = ds.Study("forage", "greedy", **arguments)
    expected = study.run()
    with subprocess.Popen([sys.executable, "-c", code, tmp_path]) as process:
        try:
            while process.poll() is None and not list(tmp_path.glob("parts/runs/*.parquet")):
                time.sleep(0.02)
            with pytest.raises(ds.InputError, match="Another process"):
                study.run(tmp_path)
        finally:
            process.kill()
    with pytest.warns(UserWarning, match="unfinished"):
        so_far = ds.load(tmp_path)
    assert len(so_far.series) == 13 * len(so_far.runs)
    resumed = study.run(tmp_path)
    assert so_far.settings == resumed.settings | {"unfinished": True} != resumed.settings
    assert 0 < resumed.reused == len(so_far.runs) < 2000
    assert_same_tables(resumed, expected)


def test_two_writers_in_one_process_exclude_each_other(tmp_path):
    with locked(tmp_path), pytest.raises(ds.InputError, match="Another process"):
        small_study().run(tmp_path)


def test_many_parts_merge_into_one_file_a_table(tmp_path, monkeypatch, saving_each_run):
    monkeypatch.setattr(index, "HELD_ROWS", 30)
    study = small_study(["greedy", "greedy*1+lazy*2", "lazy*1+random*2"])
    assert_same_tables(study.run(tmp_path, jobs=3), study.run())
    assert {path.stem for path in tmp_path.rglob("*.parquet")} == {
        "runs",
        "series",
        "agents",
        "maps",
    }


def test_runs_dropped_from_an_unfinished_study_are_set_aside(tmp_path):
    both = small_study(runs=6, vary={})
    with pytest.raises(KeyboardInterrupt):
        both.run(tmp_path, jobs=1, progress=stop_after(3))
    lazy = small_study("lazy", runs=6, vary={})
    assert_same_tables(lazy.run(tmp_path), lazy.run())
    assert_same_tables(ds.load(tmp_path), lazy.run())
    resumed = both.run(tmp_path)
    assert resumed.reused > 6
    assert_same_tables(resumed, both.run())


@pytest.mark.parametrize("record_agents", [None, 1])
def test_a_write_that_fails_gives_a_clear_error_and_keeps_the_finished_runs(
    tmp_path, monkeypatch, record_agents
):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("decisim.batch.plan.HELD_ROWS", 20 if record_agents else 10**6)
    small_study(runs=1, record_agents=record_agents).run(tmp_path)
    study, limits = (
        small_study(record_agents=record_agents),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(
        resource.RLIMIT_FSIZE, ((tmp_path / "decisim.json").stat().st_size + 99, limits[1])
    )
    try:
        with pytest.raises(ds.RunError, match=r"(?s)Cannot write .*parquet.*are kept"):
            study.run(tmp_path, jobs=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    resumed = study.run(tmp_path)
    assert resumed.reused >= 4
    assert_same_tables(resumed, study.run())


@pytest.mark.parametrize("section", ["set", "vary"])
def test_a_changed_map_never_mixes_with_old_results(tmp_path, section):
    path = write_map(tmp_path / "valley.csv")
    arguments = {"set": {}, "vary": {}, section: {"map": path if section == "set" else [path]}}
    small_study(**arguments).run(tmp_path / "out")
    write_map(path)
    assert small_study(**arguments).run(tmp_path / "out").reused == 4
    write_map(path, level=6)
    with pytest.raises(ds.InputError, match=r"map.* has changed"):
        small_study(**arguments, runs=3).run(tmp_path / "out")


def test_a_map_that_changes_under_way_stops_the_study(tmp_path):
    path = write_map(tmp_path / "valley.csv")

    def swap(done, total):
        write_map(tmp_path / "other.csv", level=6).replace(path)

    with pytest.raises(ds.RunError, match="changed while"):
        small_study(set={"map": path}).run(tmp_path / "out", progress=swap)
    assert not list(tmp_path.rglob("*.parquet"))


def test_changed_source_or_data_never_mixes_with_old_results(tmp_path):
    source = (
        "import numpy as np, decisim as ds\n"
        "class Mine(ds.Forage):\n"
        "    def setup(self):\n"
        "        ds.Forage.setup(self)\n"
        f"        self.death_loss = 2 * np.loadtxt({str(tmp_path / 'loss.txt')!r}).item()\n"
    )
    file, data = tmp_path / "mine.py", tmp_path / "loss.txt"

    def run(code, loss, runs):
        file.write_text(code)
        data.write_text(loss)
        return ds.run(f"{file}:Mine", "random", steps=3, runs=runs, out=tmp_path / "out", **SMALL)

    run(source, "1", 1)
    assert run(f"# A comment.\n{source}", "1", 2).reused == 1
    with pytest.raises(ds.InputError, match="the code of Mine has changed"):
        run(source.replace("2 *", "3 *"), "1", 3)
    with pytest.raises(ds.InputError, match="the data that Mine sets up has changed"):
        run(source, "2", 3)


def test_a_table_that_was_sorted_in_place_is_not_merged_wrongly(tmp_path):
    small_study().run(tmp_path).series.sort("step").write_parquet(tmp_path / "series.parquet")
    with pytest.raises(ds.InputError, match="reordered"):
        small_study(runs=3).run(tmp_path)


def test_extinct_runs_are_stored_with_a_population_of_0(tmp_path):
    study = small_study(vary={"consumption": [100, 2]}, record_agents=4)
    result = study.run(tmp_path)
    assert result.series.filter(consumption=100, step=12)["population"].to_list() == [0] * 4
    assert_same_tables(result, study.run())


class Loose(ds.Forage):
    level: Any = 0

    def metrics(self, series):
        return {"taken": float(self.level)}


def loose_study(levels):
    return ds.Study(Loose, "random", steps=1, set=SMALL, vary={"level": levels})


@pytest.mark.parametrize(("first", "second"), [(0.5, [0, 1]), (2, [False, True]), ("1.5", [1])])
def test_a_stored_run_never_stands_in_for_another_value(tmp_path, first, second):
    loose_study([first]).run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ds.InputError, match=f"would lose runs, such as .*level={first},"):
        loose_study(second).run(tmp_path)
    assert contents(tmp_path) == before


def test_a_value_keeps_its_runs_as_its_column_changes_type(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        loose_study([1e-5]).run(tmp_path, progress=stop_after(1))
    assert loose_study([0, 1]).run(tmp_path).runs["taken"].to_list() == [0, 1]
    wider = loose_study([0, 1e-5, 1])
    result = wider.run(tmp_path)
    assert result.reused == 3
    assert_same_tables(result, wider.run())
    loose_study([1e-5]).run(tmp_path / "text")
    with_text = loose_study([1e-5, "2"])
    result = with_text.run(tmp_path / "text")
    assert result.reused == 1
    assert_same_tables(result, with_text.run())


def test_files_that_other_programs_leave_among_the_parts_are_ignored(tmp_path):
    (tmp_path / "desktop.ini").touch()
    with pytest.raises(KeyboardInterrupt):
        small_study().run(tmp_path, jobs=1, progress=stop_after(3))
    for part in list(tmp_path.rglob("*.parquet")):
        part.with_name(f"._{part.name}").write_bytes(b"Mac OS X")
        part.with_stem(f"{part.stem} (copy)").write_bytes(part.read_bytes())
    with pytest.warns(UserWarning, match="unfinished"):
        so_far = ds.load(tmp_path)
    resumed = small_study().run(tmp_path)
    assert resumed.reused == len(so_far.runs) >= 3
    assert_same_tables(resumed, small_study().run())


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_without_locks_still_has_one_writer_at_a_time(tmp_path, monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with locked(tmp_path), pytest.raises(ds.InputError, match=r"Another process.*delete"):
        small_study().run(tmp_path)
    assert len(small_study().run(tmp_path).runs) == 8


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot sync a folder")
def test_the_merged_tables_are_on_the_disk_before_a_part_is_deleted(tmp_path, monkeypatch):
    unsynced, deleted = set(), []
    replace, unlink, fsync = Path.replace, Path.unlink, os.fsync

    def replacing(path, target):
        unsynced.add(target.parent.stat().st_ino)
        return replace(path, target)

    def syncing(descriptor):
        unsynced.discard(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def deleting(path, **options):
        deleted.append(set(unsynced))
        unlink(path, **options)

    monkeypatch.setattr(Path, "replace", replacing)
    monkeypatch.setattr(Path, "unlink", deleting)
    monkeypatch.setattr(os, "fsync", syncing)
    small_study().run(tmp_path)
    assert deleted
    assert not any(deleted)


@pytest.mark.parametrize("allowed", range(1, 6))
def test_a_save_that_was_killed_can_be_repeated(tmp_path, monkeypatch, allowed):
    changes, replace = itertools.count(), Path.replace

    def or_crash(path, target):
        if next(changes) >= allowed:
            raise Crash
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", or_crash)
        with pytest.raises(Crash):
            small_study().run().save(tmp_path)
    other = ds.Result(small_study(runs=1).run().runs)
    other.save(tmp_path)
    assert_same_tables(ds.load(tmp_path), other)
    with pytest.raises(ds.InputError, match="already holds results"):
        other.save(tmp_path)
