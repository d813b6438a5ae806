"""MinIO on loopback, for the benchmark and the tests."""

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
