import pytest

from ..harness.cli import ckptfs


@pytest.fixture(scope="module", autouse=True)
def _writers_get_killed(_shared_mount):
    _shared_mount._crashed = True


@pytest.fixture
def run(folder):
    """With default settings. A directory's name bears on how it is judged, so it is fixed."""
    path = folder / "run"
    path.mkdir()
    return path


@pytest.fixture
def work(folder):
    """Where only `ckptfs heal` heals."""
    path = folder / "work"
    path.mkdir()
    ckptfs("policy", path, "--auto-heal", "off")
    return path
