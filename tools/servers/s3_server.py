"""MinIO and SeaweedFS on loopback, for the benchmark and the tests."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KEY_ID = "test-key-id"
SECRET = "test-secret/with+signs"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running_minio(
    folder: Path, launcher: tuple[str, ...] = (), host: str = "127.0.0.1"
) -> Iterator[int]:
    """Yields its port, before it answers. It speaks TLS if `folder`/certs has a certificate."""
    port = free_port()
    settings = {
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command = [*launcher, "minio", "server", "--quiet", "--address", f"{host}:{port}"]
    command += ["--certs-dir", str(folder / "certs"), str(folder / "data")]
    with subprocess.Popen(command, env=settings) as server:
        try:
            yield port
        finally:
            server.kill()
            server.wait()
            shutil.rmtree(folder / "data", ignore_errors=True)


@contextmanager
def running_seaweedfs(folder: Path) -> Iterator[int]:
    """Yields its S3 port, before it answers. In its first 15 seconds, a write may wait."""
    folder.mkdir()
    parts = "master", "volume", "filer", "s3"
    ports = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
    command = ["weed", "-logtostderr", "server", "-dir=.", "-s3", "-s3.port.iceberg=0"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=100"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    settings = {
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }
    with subprocess.Popen(command, cwd=folder, env=settings) as server:
        try:
            yield ports["s3.port"]
        finally:
            server.kill()
            server.wait()
            shutil.rmtree(folder, ignore_errors=True)
            for part in parts:  # No option moves these.
                port = ports[f"{part}.port.grpc"]
                Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)
