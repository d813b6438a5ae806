import contextlib
import os
import shutil
import signal
import uuid
from unittest import mock

import pytest

from tools.servers.postgres_server import PASSWORD, find_programs, running_postgres
from tools.servers.s3_server import KEY_ID, SECRET, running_minio

from ..harness import machine
from ..harness.cli import ckptfs
from ..harness.files import new_directory
from ..harness.mount import Mount
from .network import Network

HOSTS = 4
LEASE = "4s"
AT_ONCE = ("--keep-freed", "0")  # So that tests can see packs go.


@pytest.fixture(scope="package")
def network():
    machine.need_fuse()
    machine.need_network_namespaces()
    with contextlib.ExitStack() as stack:
        yield Network(stack, HOSTS)


@pytest.fixture(scope="package")
def postgres(network, tmp_path_factory):
    if not find_programs():
        pytest.skip("needs PostgreSQL, which tools/test installs")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "PG")) and not name.lower().endswith("_proxy")
    }
    ours = {"PGPASSWORD": PASSWORD, "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
    for name in ("PGPASSFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        ours[name] = str(tmp_path_factory.getbasetemp() / "absent")
    with (
        mock.patch.dict(os.environ, kept | ours, clear=True),
        running_postgres(network.hub.launcher, network.hub.address) as server,
    ):
        yield server


@pytest.fixture(scope="package")
def s3(network, postgres, tmp_path_factory):
    """The folder in which the server keeps its one bucket."""
    if not shutil.which("minio"):
        pytest.skip("needs minio, which tools/test installs")
    folder = tmp_path_factory.mktemp("s3")
    (folder / "data/shared").mkdir(parents=True)
    with running_minio(folder, network.hub.launcher, network.hub.address) as port:
        os.environ["AWS_ENDPOINT_URL"] = f"http://{network.hub.address}:{port}"
        yield folder / "data/shared"


class Cluster:
    """One store, and the machines that come to share it."""

    def __init__(self, stack, folder, network, postgres, s3=None):
        self.stack, self.folder, self.network, self.postgres = stack, folder, network, postgres
        self.schema = f"test_{uuid.uuid4().hex}"
        postgres.sql(f"CREATE SCHEMA {self.schema}")
        self.meta = postgres.url(self.schema)
        self.blobs = f"s3://shared/{self.schema}" if s3 else folder / "blobs"
        self.objects = s3 / self.schema if s3 else self.blobs
        stack.callback(shutil.rmtree, self.objects, ignore_errors=True)
        self.mounts = []

    def machine(self):
        """With no store yet."""
        number = len(self.mounts)
        (self.folder / f"mnt-{number}").mkdir()
        mount = Mount(self.folder / f"store-{number}", self.folder / f"mnt-{number}")
        mount.host = self.network.hosts[number % HOSTS]
        mount.launcher = mount.host.launcher
        mount.options = ("--lease", LEASE, *AT_ONCE)
        mount.expect_sound_store = number == 0  # It goes last, and so sees the store at rest.
        self.stack.callback(shutil.rmtree, mount.store, ignore_errors=True)
        self.mounts.append(self.stack.enter_context(mount))
        self.stack.callback(self.revive, mount)
        return mount

    def revive(self, mount):
        self.network.join(mount.host)
        if mount.is_running():
            mount.signal(signal.SIGCONT)

    def init(self, mount, *options, code=0):
        return ckptfs("init", mount.store, *options, launcher=mount.launcher, code=code)

    def join(self, *options, lease=LEASE):
        mount = self.machine()
        self.init(mount, "--meta", self.meta, "--blobs", self.blobs)
        mount.mount("--lease", lease, *AT_ONCE, *options)
        return mount

    def packs(self):
        return sorted(self.objects.glob("packs/*"))

    def pack_bytes(self):
        """Of a folder."""
        return sum(pack.stat().st_size for pack in self.packs())

    def count_records(self, table):
        where = f"get_byte(key, 0) = {ord(table)}"
        return int(
            self.postgres.sql(f"SELECT count(*) FROM {self.schema}.ckptfs_records WHERE {where}")
        )


@pytest.fixture
def cluster(cleanup, tmp_path, network, postgres):
    """Its packs are in a folder."""
    return Cluster(cleanup, tmp_path, network, postgres)


@pytest.fixture
def s3_cluster(cleanup, tmp_path, network, postgres, s3):
    return Cluster(cleanup, tmp_path, network, postgres, s3)


@pytest.fixture
def own_postgres(cleanup):
    """On loopback, for a test that replaces the server or changes its settings."""
    machine.need_program("postgres")
    cleanup.enter_context(mock.patch.dict(os.environ, PGPASSWORD=PASSWORD))
    return cleanup.enter_context(running_postgres())


@pytest.fixture
def pair(cluster):
    """The first does the background work."""
    return cluster.join(), cluster.join()


@pytest.fixture(scope="module")
def mounts(tmp_path_factory, network, postgres):
    with contextlib.ExitStack() as stack:
        cluster = Cluster(stack, tmp_path_factory.mktemp("cluster"), network, postgres)
        yield [cluster.join("-o", "allow_other") for _ in range(HOSTS)]


@pytest.fixture
def folders(mounts):
    """One empty directory, by its path in each of the mounts that a module shares."""
    path = new_directory(mounts[0].path)
    path.chmod(0o755)
    return [mount / path.name for mount in mounts]


@pytest.fixture
def folder(folders):
    return folders[1]
