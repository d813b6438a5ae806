import pytest

pytest.register_assert_rewrite(f"{__package__}.commands", f"{__package__}.replay")


@pytest.fixture(scope="module", autouse=True)
def _writers_get_killed(_shared_mount):
    _shared_mount._crashed = True


@pytest.fixture
def folder(folder):
    """A directory's name bears on how it is judged, so it must not be a random one."""
    path = folder / "work"
    path.mkdir()
    return path
