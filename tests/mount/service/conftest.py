import os
import subprocess

import pytest

from ..harness.cli import BINARY


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of a `meson install` into a temporary folder."""
    build = BINARY.parents[2]
    if not (build / "build.ninja").exists():
        pytest.skip("needs the program to be in its build folder")
    folder = tmp_path_factory.mktemp("installed")
    command = [os.environ.get("MESON", "meson"), "install", "-C", build, "--quiet", "--no-rebuild"]
    command += ["--destdir", folder]
    subprocess.run(command, check=True)
    return folder / "usr/local"


@pytest.fixture
def on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{BINARY.parent}:{os.environ['PATH']}")
