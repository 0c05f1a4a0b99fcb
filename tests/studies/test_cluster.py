import dataclasses
import os
import shutil
import socket
import time

import numpy as np
import pytest
import rasterio.shutil
from study_help import assert_same_tables, small_study, write_map

import decisim as ds

distributed = pytest.importorskip("distributed")
import dask  # noqa: E402
import psutil  # noqa: E402

from decisim.studies import cluster  # noqa: E402
from decisim.studies.isolation import execute_isolated  # noqa: E402
from decisim.studies.payload import Payload  # noqa: E402

# It fails wherever a worker reads this file, its neighbour or the map from their folder.
MODEL = """
from __future__ import annotations
import os, time
from typing import Literal
import decisim as ds
from neighbour import pause

assert os.getpid() == {home}

class Remote(ds.Forage):
    mood: Literal["calm", "cross"] = "calm"

    def setup(self):
        if os.getpid() != {home}:
            assert not str(self.map).startswith({folder!r})
            time.sleep(pause())
        ds.Forage.setup(self)
"""


def on_loopback(workers, threads=1, **scheduler):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", **scheduler},
    )


@pytest.fixture(scope="module")
def client():
    with on_loopback(2, allowed_failures=1) as local, distributed.Client(local) as connected:
        yield connected


@pytest.fixture
def remote(tmp_path):
    (tmp_path / "remote.py").write_text(MODEL.format(home=os.getpid(), folder=str(tmp_path)))
    (tmp_path / "neighbour.py").write_text("def pause():\n    return 0.02\n")
    maps = [write_map(tmp_path / f"{level}.csv", level) for level in (1, 2)]

    def study(mechanisms, runs):
        vary = {"map": maps}
        return ds.Study(f"{tmp_path}/remote.py:Remote", mechanisms, steps=9, runs=runs, vary=vary)

    return study


def test_workers_without_the_files_give_the_same_tables_though_one_is_killed(
    client, remote, tmp_path
):
    def stay(model, state, chance):
        return 0

    study = remote(["greedy", stay], 12)
    expected = study.run()
    victims = [next(iter(client.run(os.getpid).values()))]

    def kill_one(done, total):
        if done >= 6 and victims:
            psutil.Process(victims.pop()).kill()

    found = study.run(tmp_path / "out", scheduler=client.scheduler.address, progress=kill_one)
    assert not victims
    assert_same_tables(found, expected)
    assert study.run(tmp_path / "out", scheduler=client).reused == 48
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "decisim" not in str(plugins)


def test_a_run_that_kills_its_workers_is_the_only_one_recorded_as_failed():
    class Deadly(ds.Forage):
        home: int = 0
        fatal: bool = False

        def setup(self):
            if os.getpid() != self.home:
                time.sleep(0.1 if self.fatal else 0.3)
                if self.fatal:
                    os._exit(1)
            ds.Forage.setup(self)

    vary = {"fatal": [False, True]}
    study = ds.Study(Deadly, "random", steps=1, set={"home": os.getpid()}, vary=vary)
    with (
        on_loopback(1, threads=2, allowed_failures=0) as local,
        distributed.Client(local) as client,
        pytest.warns(UserWarning, match="1 of 2 runs failed.*died with status 1"),
    ):
        result = study.run(scheduler=client)
    assert result.failed["fatal"].to_list() == [True]


def test_an_isolated_run_is_held_to_the_workers_memory_limit(tmp_path):
    class Hungry(ds.Forage):
        home: int = 0

        def setup(self):
            if os.getpid() != self.home:
                self._hoard = b"x" * 600_000_000
                time.sleep(60)
            ds.Forage.setup(self)

    payload = Payload.pack(ds.Study(Hungry, "random", set={"home": os.getpid()})._plan.cells)
    (ending,) = execute_isolated(payload, [(0, 0, 0)], tmp_path, 500_000_000, np.zeros(1, int))
    assert "limit of 0.5 GB" in ending


def test_an_unreachable_scheduler_gives_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ds.InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            small_study().run(tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()


def test_a_lost_scheduler_gives_a_clear_error_and_keeps_the_finished_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    small_study(runs=1).run(tmp_path)
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), on_loopback(0) as local:
        ticks = iter(range(999))

        def close_it(done, total):
            if next(ticks) == 2:
                local.sync(local.scheduler.close)

        with pytest.raises(ds.RunError, match="Lost the Dask scheduler"):
            small_study().run(tmp_path, scheduler=local.scheduler_address, progress=close_it)
    assert small_study().run(tmp_path).reused == 4


@pytest.mark.parametrize(
    ("name", "driver"),
    [("a.zarr", "Zarr"), ("a.ers", "ERS"), ("a.asc", "AAIGrid"), ("a.sdat", "SAGA")],
)
def test_a_worker_gets_all_of_a_raster_and_no_other_file(tmp_path, name, driver):
    valley = ds.Map([[1, 2], [np.nan, 4]], "EPSG:32631", (30, 0, 0, 0, -30, 60))
    ds.write_map(valley, tmp_path / "in.tif")
    (home := tmp_path / "home").mkdir()
    rasterio.shutil.copy(tmp_path / "in.tif", home / name, driver=driver)
    (home / "a.docx").write_text("private")
    payload = Payload.pack(small_study(set={"map": home / name})._plan.cells)
    shutil.rmtree(home)
    found = payload.unpack(tmp_path / "worker")[0].model.prepare().terrain
    np.testing.assert_array_equal(found, valley)
    assert (bool(found.crs), found.transform) == (True, valley.transform)
    assert b"private" not in payload.files.values()


def test_a_worker_with_another_version_is_refused(tmp_path):
    payload = Payload.pack(small_study()._plan.cells)
    with pytest.raises(ds.InputError, match="another version"):
        dataclasses.replace(payload, package="older").unpack(tmp_path)
