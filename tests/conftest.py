import gc
from pathlib import Path

import pytest
from hypothesis import settings

# Seeded and quick. The first example may have to compile, so there is no deadline.
settings.register_profile("decisim", derandomize=True, max_examples=25, deadline=None)
settings.load_profile("decisim")

gc.set_threshold(100_000)  # as the command line does, since compiling makes many lasting objects

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of reference maps and results, which is not part of the project."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder
