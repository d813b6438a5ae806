"""What tests need around a crash, or a disk that stalls."""

import contextlib
import os
import select
import subprocess
from pathlib import Path

from .waiting import DEADLINE


@contextlib.contextmanager
def outliving_the_daemon(path, flags):
    """A descriptor whose close comes too late to commit anything."""
    descriptor = os.open(path, flags, 0o644)
    try:
        yield descriptor
    finally:
        with contextlib.suppress(OSError):
            os.close(descriptor)


@contextlib.contextmanager
def frozen(disk):
    """Writes to a LoopDisk hang. Yields a function that tells whether they still do.

    Another process thaws it, so that this also happens if the test hangs or is killed.
    """
    # fsfreeze stops whichever filesystem holds the path.
    device = disk.path.stat().st_dev
    backing = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file")
    if not (backing.exists() and disk.image.samefile(backing.read_text().rstrip("\n"))):
        raise RuntimeError(f"{disk.path} is not backed by {disk.image}")
    script = f"""
        trap '' PIPE
        fsfreeze --freeze . || exit
        echo frozen
        read -r -t {DEADLINE}
        exec >&-
        fsfreeze --unfreeze .
    """
    with subprocess.Popen(
        ["bash", "-c", script],
        cwd=disk.path,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as keeper:
        assert keeper.stdout.readline(), "fsfreeze failed"
        yield lambda: not select.select([keeper.stdout], [], [], 0)[0]
    assert keeper.returncode == 0, "the disk did not thaw"
