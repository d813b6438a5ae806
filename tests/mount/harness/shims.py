"""Libraries that make the store's disk behave as one that is hard to come by."""

import contextlib
import subprocess
from pathlib import Path

from . import machine


def preloading(name, folder):
    """A launcher."""
    machine.need_program("gcc")
    source, library = Path(__file__).with_name(f"{name}.c"), folder / f"{name}.so"
    subprocess.run(["gcc", "-w", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return ["env", f"LD_PRELOAD={library}"]


def stallable(mount):
    """From its next mounting on. Returns a context in which its syncs hang."""
    flag = mount.store.with_name("stalled")
    mount.launcher = [*preloading("stall", flag.parent), f"STALL={flag}"]

    @contextlib.contextmanager
    def stalled():
        flag.touch()
        try:
            yield
        finally:
            flag.unlink()

    return stalled
