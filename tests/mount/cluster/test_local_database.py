"""An address with no host finds the server, and the password, where psql would."""

import pytest

from tools.servers.postgres_server import PASSWORD, USER, running_postgres

from ..harness import machine
from ..harness.cli import ckptfs


@pytest.fixture(scope="module")
def server():
    machine.need_mount_namespaces()
    machine.need_program("postgres")
    with running_postgres() as server:
        (server.folder / "data/pg_hba.conf").write_text(
            "local all all scram-sha-256\nhost all all samehost scram-sha-256\n"
        )
        server.stop("fast")
        server.start()
        yield server


@pytest.mark.parametrize(
    ("query", "variables", "line_for"),
    [
        ("", {}, "localhost"),
        ("", {}, "/var/run/postgresql"),
        ("&hostaddr=127.0.0.1", {}, "127.0.0.1"),
        ("", {"PGHOST": "127.0.0.1"}, "127.0.0.1"),
    ],
)
def test_the_line_of_pgpass_is_found(server, tmp_path, monkeypatch, query, variables, line_for):
    passwords = tmp_path / "pgpass"
    passwords.write_text(f"{line_for}:*:*:{USER}:{PASSWORD}\n")
    passwords.chmod(0o600)
    monkeypatch.delenv("PGPASSWORD", raising=False)
    for name, value in (variables | {"PGPASSFILE": str(passwords)}).items():
        monkeypatch.setenv(name, value)
    script = 'mount -t tmpfs none /var/run; ln -s "$0" /var/run/postgresql; exec "$@"'
    host = ["unshare", "--mount", "sh", "-ec", script, server.folder]
    meta = f"postgres://{USER}@/postgres?port={server.port}{query}"
    blobs = server.folder / "blobs"
    ckptfs("init", tmp_path / "store", "--meta", meta, "--blobs", blobs, launcher=host)
