"""What a released version stored in a bucket, or shared through a database, opens whole."""

import os

import pytest

from tools.servers.postgres_server import PASSWORD, running_postgres

from ..fixtures.make_remote_store import point_at, upload
from ..fixtures.make_store import assert_whole_and_working, contents, unpack
from ..harness import machine
from ..harness.cli import ckptfs
from .server import Prefix


def move_endpoint(postgres, endpoint):
    """The store's first record names the server that it was made on."""
    record = bytes.fromhex(
        postgres.sql("SELECT encode(value, 'hex') FROM ckptfs_records WHERE key = '!'")
    )
    at = record.index(b"http://")
    moved = (
        record[: at - 1]
        + bytes([len(endpoint)])
        + endpoint.encode()
        + record[at + record[at - 1] :]
    )
    postgres.sql(f"UPDATE ckptfs_records SET value = '\\x{moved.hex()}' WHERE key = '!'")


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


@pytest.fixture
def restored(server, old):
    """Puts an archive's objects back. Returns their prefix, and the list of what they hold."""

    def restore(name):
        manifest, bucket = unpack(name, old), Prefix(server, name)
        for left in bucket.sizes():
            bucket.remove(left)
        upload(old / "objects", bucket)
        return bucket, manifest

    return restore


@pytest.mark.parametrize("name", ["format-1-bucket"])
def test_a_sealed_bucket_goes_on_from_its_folder_and_is_recovered(
    restored, old, new_mount, proxy, name
):
    bucket, manifest = restored(name)
    point_at(old / "store", proxy.endpoint, old / "key")
    (old / "store/packs").mkdir()
    first = new_mount("old/store")
    assert_whole_and_working(first, manifest)
    first.umount()
    first.expect_sound_store = False  # Its bucket is about to be replaced.

    for left in bucket.sizes():
        bucket.remove(left)
    upload(old / "objects", bucket)
    second = new_mount("recovered", "other")
    ckptfs("recover", second.store, "--blobs", bucket.url, "--key-file", old / "key")
    assert_whole_and_working(second, manifest)


@pytest.mark.parametrize("name", ["format-1-bucket"])
def test_a_sealed_bucket_is_followed(restored, old, new_mount, name):
    bucket, manifest = restored(name)
    follower = new_mount("unused")
    ckptfs("mount", bucket.url, follower.path, "--key-file", old / "key")
    follower.adopt_daemon()
    assert contents(follower.path, manifest["kept"]) == manifest["contents"]


@pytest.mark.parametrize("name", ["format-1-shared"])
def test_a_shared_store_is_joined(restored, old, new_mount, cleanup, proxy, name):
    machine.need_program("postgres")
    _, manifest = restored(name)
    postgres = cleanup.enter_context(running_postgres())
    (postgres.folder / "dump").write_text((old / "database.sql").read_text())
    postgres.client("psql", "-Xq", "--set=ON_ERROR_STOP=1", "--file=dump")
    move_endpoint(postgres, proxy.endpoint)
    os.environ["PGPASSWORD"] = PASSWORD
    mount = new_mount()
    ckptfs("init", mount.store, "--meta", postgres.url(), "--key-file", old / "key")
    clear = "SELECT count(*) FROM ckptfs_records WHERE key LIKE 'F%' AND get_byte(value, 0) = 0"
    assert postgres.sql(clear) != "0"
    assert_whole_and_working(mount, manifest)
    assert postgres.sql(clear) == "0"
