import signal

import pytest

from ..harness.cli import ckptfs
from .jobs import Job


@pytest.fixture(autouse=True)
def _signals_are_heard():
    """A shell ignores these for a job in the background, and `run` would inherit that."""
    numbers = [signal.SIGINT, signal.SIGQUIT]
    ignored = [one for one in numbers if signal.getsignal(one) == signal.SIG_IGN]
    for number in ignored:
        signal.signal(number, lambda *_: None)
    yield
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)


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
