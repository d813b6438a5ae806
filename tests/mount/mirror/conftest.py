import pytest

from ..harness.cli import ckptfs
from .jobs import Job


@pytest.fixture
def store(tmp_path):
    yield tmp_path / "store"
    if (tmp_path / "store/format.json").exists():
        ckptfs("check", tmp_path / "store", "--read-data")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def start(store, out, cleanup):
    """Starts a job without a mount, in `out` or in another directory beside it."""
    return lambda name="out": cleanup.enter_context(Job(store, out.parent / name, "--no-mount"))
