"""A PostgreSQL server of one's own, for the benchmark and the tests.

As a program, it runs its arguments with CKPTFS_TEST_POSTGRES naming an empty database.
"""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

USER = "ckptfs"
PASSWORD = "test/password"


def find_programs() -> Path | None:
    server = shutil.which("postgres")
    return Path(server).parent if server else None


class Postgres:
    """Over TCP it asks for the password. It does not through its socket, which is private."""

    def __init__(self, folder: Path, launcher: tuple[str, ...], host: str) -> None:
        programs = find_programs()
        if programs is None:
            raise FileNotFoundError("PostgreSQL is not installed")
        self.programs, self.folder, self.host = programs, folder, host
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = int(listener.getsockname()[1])
        self.launcher = launcher
        if os.geteuid() == 0:  # It refuses to run as root.
            user = pwd.getpwnam("nobody")
            os.chown(folder, user.pw_uid, user.pw_gid)
            ids = (f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups")
            self.launcher += ("setpriv", *ids)
        (folder / "password").write_text(PASSWORD)
        authentication = ("--auth-local=trust", "--auth-host=scram-sha-256", "--pwfile=password")
        self.run("initdb", "-D", "data", "-U", USER, "--no-sync", "--no-locale", *authentication)
        with (folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")

    def run(self, program: str, *arguments: str) -> str:
        command = [*self.launcher, str(self.programs / program), *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def start(self, *settings: str) -> None:
        options = f"-h {self.host} -p {self.port} -k {self.folder} " + " ".join(settings)
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "start")

    def stop(self, mode: str = "immediate") -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.run("pg_ctl", "-D", "data", "-m", mode, "stop")

    def copy(self) -> None:
        """Takes the copy that fail_over() goes back to."""
        address = ("-h", str(self.folder), "-p", str(self.port), "-U", USER)
        self.run("pg_basebackup", *address, "-D", "copy", "--checkpoint=fast", "--no-sync")

    def fail_over(self, *settings: str) -> None:
        self.stop()
        shutil.rmtree(self.folder / "data")
        (self.folder / "copy").rename(self.folder / "data")
        self.start(*settings)

    def client(self, program: str, *arguments: str) -> str:
        address = ("-h", str(self.folder), "-p", str(self.port), "-U", USER, "-d", "postgres")
        return self.run(program, *address, *arguments)

    def sql(self, statement: str) -> str:
        return self.client("psql", "-XAtq", "-c", statement).strip()

    def url(self, schema: str = "public") -> str:
        address = f"postgres://{USER}@{self.host}:{self.port}/postgres"
        return f"{address}?options=-csearch_path%3D{schema}"


@contextmanager
def running_postgres(launcher: tuple[str, ...] = (), host: str = "127.0.0.1") -> Iterator[Postgres]:
    folder = Path(tempfile.mkdtemp(prefix="ckptfs-postgres-"))
    try:
        server = Postgres(folder, launcher, host)
        try:
            server.start()
            yield server
        finally:
            server.stop()
    finally:
        shutil.rmtree(folder)


def main() -> int:
    with running_postgres() as server:
        settings = {"CKPTFS_TEST_POSTGRES": server.url(), "PGPASSWORD": PASSWORD}
        return subprocess.call(sys.argv[1:], env=os.environ | settings)


if __name__ == "__main__":
    sys.exit(main())
