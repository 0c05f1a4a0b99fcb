import pytest

import decisim as ds
from decisim.mechanisms.learners import memory_limit

LIMIT = 2**27


@pytest.mark.parametrize(
    ("listing", "files"),
    [
        ("0::/", {"memory.max": LIMIT}),  # a container
        ("0::/job/step", {"job/memory.max": LIMIT, "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": LIMIT}),
    ],
)
def test_tables_must_fit_the_limit_of_a_container_or_job(tmp_path, monkeypatch, listing, files):
    files = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for name, content in (files | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    model = ds.McCall().prepare()
    pair_bytes = LIMIT // (model.observations * model.action_count)
    assert memory_limit.memory_problem("q", model, pair_bytes, 0) is None
    monkeypatch.setattr(memory_limit, "_ROOT", tmp_path)
    assert memory_limit.usable_memory() == LIMIT
    assert "would take 0.1 GB" in memory_limit.memory_problem("q", model, pair_bytes, 0)


def test_a_slurm_jobs_memory_counts(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "128")
    assert memory_limit.usable_memory() == LIMIT
