"""Other filesystems that people save checkpoints to, each on the disk under test."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from tools.bench.harness.targets import MIB, Folder, Setup, drop_from_page_cache, fresh_folder
from tools.servers.s3_server import free_port

BTRFS_GIB = 16
VOLUME_ATTEMPTS = 5
Mounter = Callable[[], AbstractContextManager[None]]


class Peer(Folder):
    def __init__(self, path: Path, backing: Path, mounter: Mounter) -> None:
        super().__init__(path)
        self.backing, self.mounter, self.mounted = backing, mounter, ExitStack()

    def make_cold(self) -> None:
        self.settle()
        self.mounted.close()
        drop_from_page_cache(self.backing)
        self.mounted.enter_context(self.mounter())

    def settle(self) -> None:
        """Wait for what an unmount would abandon."""


class Rclone(Peer):
    def settle(self) -> None:
        while any(b'"Dirty": true' in note.read_bytes() for note in self.cache_notes()):
            time.sleep(0.2)

    def cache_notes(self) -> list[Path]:
        return [path for path in (self.backing / "cache/vfsMeta").rglob("*") if path.is_file()]


@contextmanager
def opened(kind: type[Peer], folder: Path, mounter: Mounter) -> Iterator[Folder]:
    (folder / "mnt").mkdir()
    peer = kind(folder / "mnt", folder, mounter)
    with peer.mounted:
        peer.mounted.enter_context(mounter())
        yield peer


@contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def fuse_mount(path: Path, *command: str | Path) -> Iterator[None]:
    with running(*command) as daemon:
        while not path.is_mount():
            if daemon.poll() is not None:
                raise SystemExit(f"{command[0]} ended with {daemon.returncode} before it mounted")
            time.sleep(0.05)
        try:
            yield
        finally:
            subprocess.run(["fusermount3", "-uz", path], check=True)
            daemon.wait()


@contextmanager
def btrfs(setup: Setup) -> Iterator[Folder]:
    """On a loop device with direct I/O, so that the image is not cached a second time."""

    @contextmanager
    def mounted() -> Iterator[None]:
        attach = ["losetup", "--find", "--show", "--direct-io=on", str(image)]
        device = subprocess.check_output(attach, text=True).strip()
        with ExitStack() as undo:
            undo.callback(subprocess.check_call, ["losetup", "--detach", device])
            subprocess.run(["mount", "-o", "compress-force=zstd:1", device, path], check=True)
            undo.callback(subprocess.check_call, ["umount", str(path)])
            yield

    with fresh_folder(setup) as folder:
        image, path = folder.path / "image", folder.path / "mnt"
        subprocess.run(["fallocate", "--length", f"{BTRFS_GIB}G", image], check=True)
        subprocess.check_output(["mkfs.btrfs", "--quiet", "--nodiscard", image])
        with opened(Peer, folder.path, mounted) as peer:
            yield peer


@contextmanager
def rclone(setup: Setup) -> Iterator[Folder]:
    """Of a plain folder, which is its best case."""
    with fresh_folder(setup) as folder:
        remote, path = folder.path / "remote", folder.path / "mnt"
        remote.mkdir()
        options = ["--vfs-cache-mode=writes", f"--cache-dir={folder.path / 'cache'}", "--config="]
        with opened(
            Rclone, folder.path, lambda: fuse_mount(path, "rclone", "mount", remote, path, *options)
        ) as peer:
            yield peer


def seaweedfs_server(data: Path, filer_port: int, filer_grpc: int) -> list[str]:
    ports = {"filer.port": filer_port, "filer.port.grpc": filer_grpc} | {
        f"{part}.{kind}": free_port()
        for part in ("master", "volume")
        for kind in ("port", "port.grpc")
    }
    return [
        *("weed", "server", f"-dir={data}", "-filer", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none", "-volume.max=100"),
        "-master.volumeSizeLimitMB=4096",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]


def wait_until_listening(server: subprocess.Popen[bytes], port: int) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise SystemExit(f"SeaweedFS ended with {server.returncode} before it listened")


def wait_for_volumes(peer: Folder) -> None:
    """SeaweedFS makes them on demand, and for its first seconds that can fail a large write."""
    contents = os.urandom(128 * MIB)
    for _ in range(VOLUME_ATTEMPTS):
        with suppress(OSError):
            for number in range(8):
                (peer.path / str(number)).write_bytes(contents)
            peer.empty()
            return
    raise SystemExit(f"SeaweedFS failed {VOLUME_ATTEMPTS} times to take eight files in a row")


@contextmanager
def seaweedfs(setup: Setup) -> Iterator[Folder]:
    """Its master, volume server and filer are one process on loopback."""
    with fresh_folder(setup) as folder:
        data, path = folder.path / "data", folder.path / "mnt"
        data.mkdir()
        port, grpc = free_port(), free_port()
        mount = ["weed", "mount", f"-filer=127.0.0.1:{port}.{grpc}", f"-dir={path}"]
        mount += [f"-cacheDir={folder.path / 'cache'}", f"-localSocket={folder.path / 'socket'}"]
        with running(*seaweedfs_server(data, port, grpc)) as server:
            wait_until_listening(server, port)
            with opened(Peer, folder.path, lambda: fuse_mount(path, *mount)) as peer:
                wait_for_volumes(peer)
                yield peer


Opener = Callable[[Setup], AbstractContextManager[Folder]]


def available_peers() -> dict[str, Opener]:
    is_root = os.geteuid() == 0
    candidates = [
        ("btrfs", btrfs, is_root and shutil.which("mkfs.btrfs"), "root and btrfs-progs"),
        ("rclone", rclone, shutil.which("rclone"), "rclone"),
        ("SeaweedFS", seaweedfs, shutil.which("weed"), "weed"),
    ]
    for name, _, is_usable, needs in candidates:
        if not is_usable:
            print(f"WARNING: {name} is left out, since it needs {needs}", file=sys.stderr)
    return {name: opener for name, opener, is_usable, _ in candidates if is_usable}
