"""A bucket on loopback, and the ways to reach it: ckptfs, rclone's mount and rclone's copy."""

import itertools
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tools.bench.harness.relay import Relay
from tools.bench.harness.targets import Folder, Mount, Setup, drop_from_page_cache, fresh_folder
from tools.servers.s3_server import KEY_ID, SECRET, running_minio


class Bucket:
    def __init__(self, setup: Setup, data: Path, port: int) -> None:
        self.setup, self.data, self.port = setup, data, port
        self.relay = Relay(port)
        self.numbers = itertools.count()
        self.connect()

    def connect(self, delay: float | None = None) -> None:
        """What starts from now on goes through the relay, if there is a delay."""
        self.relay.delay = delay or 0
        endpoint = f"http://127.0.0.1:{self.port if delay is None else self.relay.port}"
        os.environ.update(AWS_ENDPOINT_URL=endpoint, RCLONE_S3_ENDPOINT=endpoint)

    def rclone(self, *arguments: str | Path) -> str:
        return subprocess.check_output(["rclone", "--quiet", *arguments], text=True)

    def copy(self, source: str | Path, target: str | Path) -> None:
        self.rclone(
            "copy", source, target, "--transfers=8", "--ignore-checksum", "--s3-disable-checksum"
        )

    def make_cold(self) -> None:
        drop_from_page_cache(self.data)

    @contextmanager
    def prefix(self) -> Iterator[str]:
        name = f"bench/{next(self.numbers)}"
        yield name
        self.connect()
        self.rclone("delete", f":s3:{name}")
        os.sync()

    @contextmanager
    def ckptfs(self, prefix: str, command: str = "init", deltas: bool = True) -> Iterator[Mount]:
        with fresh_folder(self.setup) as folder:
            store, path = folder.path / "store", folder.path / "mnt"
            path.mkdir()
            arguments = [str(self.setup.program), command, str(store), "--blobs", f"s3://{prefix}"]
            subprocess.run(arguments, check=True, capture_output=True)
            mount = Mount(self.setup.program, store, path, self.setup.buffer_mib, deltas)
            try:
                yield mount
            finally:
                mount.run("umount", path)

    @contextmanager
    def rclone_mount(self, prefix: str) -> Iterator[Folder]:
        with fresh_folder(self.setup) as folder:
            path = folder.path / "mnt"
            path.mkdir()
            options = ["--vfs-cache-mode=full", f"--cache-dir={folder.path / 'cache'}", "--quiet"]
            with subprocess.Popen(
                ["rclone", "mount", f":s3:{prefix}", path, *options], stderr=subprocess.DEVNULL
            ) as daemon:
                while not path.is_mount() and daemon.poll() is None:
                    time.sleep(0.05)
                try:
                    yield Folder(path)
                finally:
                    daemon.terminate()


@contextmanager
def running_bucket(setup: Setup) -> Iterator[Bucket]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "RCLONE_")) and not name.lower().endswith("_proxy")
    }
    ours = {
        "HOME": str(setup.work),
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "RCLONE_S3_PROVIDER": "Minio",
        "RCLONE_S3_ACCESS_KEY_ID": KEY_ID,
        "RCLONE_S3_SECRET_ACCESS_KEY": SECRET,
    }
    # A server elsewhere would take none of this machine's CPU.
    idle = ("chrt", "--idle", "0")
    with (
        fresh_folder(setup) as folder,
        running_minio(folder.path, idle) as port,
        mock.patch.dict(os.environ, kept | ours, clear=True),
    ):
        bucket = Bucket(setup, folder.path / "data", port)
        bucket.rclone("mkdir", ":s3:bench", "--retries=20", "--retries-sleep=1s")
        yield bucket
