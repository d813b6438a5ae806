"""A shared store with a PostgreSQL of its own, on loopback, for tests that replace the server."""

import contextlib
import socket
import subprocess

from tools.servers.postgres_server import PASSWORD, USER

from ..harness.cli import ckptfs
from ..harness.waiting import wait_until


def join(new_mount, name, meta, *options, init=()):
    mount = new_mount(f"store-{name}", f"mnt-{name}")
    ckptfs("init", mount.store, "--meta", meta, "--blobs", mount.store.parent / "blobs", *init)
    mount.mount(*(() if "--lease" in options else ("--lease", "3s")), *options)
    return mount


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running_pgbouncer(server, pool_size):
    """In transaction mode. Yields the URL of the server's database behind it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (server.folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
    (server.folder / "pgbouncer.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
        f"default_pool_size = {pool_size}\nserver_round_robin = 1\nserver_login_retry = 1\n"
    )
    command = [*server.launcher, "pgbouncer", "--quiet", "pgbouncer.ini"]
    with subprocess.Popen(command, cwd=server.folder) as pooler:
        try:
            wait_until(lambda: is_listening(port), "PgBouncer")
            yield f"postgres://{USER}@127.0.0.1:{port}/postgres"
        finally:
            pooler.kill()
