import shutil

import pytest


@pytest.fixture
def run(folder):
    """An empty directory with a parent of its own, in the mount that a module shares."""
    path = folder / "run"
    path.mkdir()
    yield path
    # The mount's last check accepts no interrupted file.
    shutil.rmtree(folder)
