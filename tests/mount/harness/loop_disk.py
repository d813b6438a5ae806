"""A small ext4 disk of the test's own, to fill or to cut the power to."""

import fcntl
import os
import struct
import subprocess
from pathlib import Path

from .mount import is_mounted

EXT4_IOC_SHUTDOWN = 0x8004587D
WITHOUT_FLUSHING_THE_JOURNAL = 2


class LoopDisk:
    def __init__(self, folder, size):
        self.image = folder / "disk.img"
        self.path = folder / "disk"
        self.path.mkdir()
        with open(self.image, "xb") as image:
            image.truncate(size)
        # No blocks are kept for root, who would otherwise never see the disk full.
        subprocess.run(["mkfs.ext4", "-q", "-b4096", "-m0", self.image], check=True)

    def __enter__(self):
        self._mount()
        return self

    def __exit__(self, *_):
        if is_mounted(self.path):
            subprocess.run(["umount", "--lazy", self.path], check=True)
        self.image.unlink()

    def _mount(self):
        subprocess.run(["mount", "-t", "ext4", "-o", "loop", self.image, self.path], check=True)

    def cut_power(self):
        """What was not synced is lost, and all further I/O fails."""
        root = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            # The ioctl stops whichever filesystem holds the descriptor, so ask the descriptor.
            device = os.fstat(root).st_dev
            backing = Path(
                f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file"
            )
            if not (backing.exists() and self.image.samefile(backing.read_text().rstrip("\n"))):
                raise RuntimeError(f"{self.path} is not backed by {self.image}")
            fcntl.ioctl(root, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING_THE_JOURNAL))
        finally:
            os.close(root)

    def reboot(self):
        subprocess.run(["umount", self.path], check=True)
        self._mount()
