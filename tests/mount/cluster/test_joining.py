"""init: making, joining and moving, and what goes wrong with them."""

import os
import subprocess
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

from tools.servers.postgres_server import PASSWORD, USER

from ..harness.cli import ckptfs
from ..harness.doctor import findings
from ..harness.files import MIB, assert_holds, noise
from .conftest import Cluster

DATA = noise(20 * MIB)


def test_of_machines_that_start_together_one_makes_the_store(cluster):
    mounts = [cluster.machine() for _ in range(4)]
    options = ("--meta", cluster.meta, "--blobs", cluster.blobs)
    with ThreadPoolExecutor(4) as threads:
        told = [done.stderr for done in threads.map(lambda it: cluster.init(it, *options), mounts)]
    assert sorted(text.split()[1] for text in told) == ["joined"] * 3 + ["made"]
    for mount in mounts:
        mount.mount()
    listed = mounts[2].status()["mounts"]
    assert [it["purpose"] for it in listed] == [f"mounted on {it.path}" for it in mounts]
    assert [it["is_this_one"] for it in listed] == [False, False, True, False]
    assert [it["leads"] for it in listed] == [True, False, False, False]
    assert ckptfs("status", mounts[0].path).stdout.count("in use by") == 4
    assert not mounts[0].run("check")["audited_counts"]


def test_the_database_alone_is_enough_to_join(s3_cluster, key_file, monkeypatch):
    cluster = s3_cluster
    first, second = cluster.machine(), cluster.machine()
    cluster.init(first, "--meta", cluster.meta, "--blobs", cluster.blobs, "--key-file", key_file)
    first.mount()
    (first / "it's; DROP TABLE ckptfs_records; --").write_bytes(DATA)
    refusal = ckptfs("check", cluster.blobs, launcher=first.launcher, code=1).stderr
    assert "join it with init --meta" in refusal
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert "pass --key-file" in cluster.init(second, "--meta", cluster.meta, code=1).stderr
    cluster.init(second, "--meta", cluster.meta, "--key-file", key_file)
    second.mount()
    assert_holds(next(second.path.iterdir()), DATA)


def test_mistakes_name_their_cause(cluster, cleanup, tmp_path, network, postgres):
    mount = cluster.join()
    other = Cluster(cleanup, tmp_path / "other", network, postgres)
    other.folder.mkdir()
    stranger = other.machine()
    for options, cause in [
        (("--meta", other.meta), "holds no ckptfs store"),
        (("--meta", other.meta, "--blobs", cluster.blobs), "holds a store already"),
        (("--meta", cluster.meta, "--blobs", other.blobs), "holds no ckptfs store"),
        (("--meta", cluster.meta.replace("/postgres?", "/nowhere?")), "does not exist"),
        (("--meta", cluster.meta.replace(str(postgres.port), "1")), "Connection refused"),
        (("--meta", cluster.meta + "&sslmode=require"), "does not support SSL"),
        (("--blobs", other.blobs), "only together with --meta"),
    ]:
        assert cause in other.init(stranger, *options, code=1).stderr
    assert "did not finish" in ckptfs("mount", stranger.store, stranger.path, code=1).stderr
    assert "expected postgres://" in other.init(stranger, "--meta", "mysql://db", code=2).stderr
    other.init(stranger, "--meta", other.meta, "--blobs", other.blobs)
    refusal = cluster.init(
        cluster.machine(), "--meta", cluster.meta, "--blobs", other.blobs, code=1
    )
    assert "hold different stores" in refusal.stderr
    assert mount.status()["errors"] == []


def test_a_password_is_never_stored(cluster, tmp_path, monkeypatch):
    mount = cluster.machine()
    with monkeypatch.context() as patch:
        patch.delenv("PGPASSWORD")
        secret = urllib.parse.quote(PASSWORD, safe="")
        url = cluster.meta.replace("@", f":{secret}@")
        assert "not kept" in cluster.init(mount, "--meta", url, "--blobs", cluster.blobs).stderr
        refusal = ckptfs("mount", mount.store, mount.path, launcher=mount.launcher, code=1)
        assert "~/.pgpass" in refusal.stderr
        (tmp_path / "pgpass").write_text(f"*:*:*:{USER}:{PASSWORD}\n")
        (tmp_path / "pgpass").chmod(0o600)
        patch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
        mount.mount()
    for path in [*mount.store.glob("*.json"), mount.store / "log", cluster.blobs / "ckptfs.json"]:
        assert PASSWORD not in path.read_text() and secret not in path.read_text()


def test_tls_is_verified_as_libpq_is_told(cluster, postgres, network):
    data = postgres.folder / "data"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj"
    subprocess.run([*request.split(), f"/CN={network.hub.address}"], cwd=data, check=True)
    os.chown(data / "server.key", data.stat().st_uid, -1)
    cluster.stack.callback(lambda: (postgres.stop("fast"), postgres.start()))
    postgres.stop("fast")
    postgres.start("-l")
    mount = cluster.machine()
    url = f"{cluster.meta}&sslmode=verify-full&sslrootcert="
    refusal = cluster.init(mount, "--meta", url + "/etc/ssl/certs/ca-certificates.crt", code=1)
    assert "certificate verify failed" in refusal.stderr
    cluster.init(mount, "--meta", url + str(data / "server.crt"), "--blobs", cluster.blobs)
    mount.mount()
    assert (
        postgres.sql("SELECT bool_and(ssl) FROM pg_stat_ssl WHERE pid <> pg_backend_pid()") == "t"
    )


def test_a_store_moves_with_its_history(s3_cluster, new_mount):
    cluster = s3_cluster
    old = new_mount()
    old.mount()
    (old / "model").write_bytes(DATA)
    ckptfs("snapshot", "create", old.path, "first")
    (old / "model").write_bytes(DATA[::-1])
    mount = cluster.machine()
    options = ("--meta", cluster.meta, "--blobs", cluster.blobs, "--from", old.store)
    assert "in use" in cluster.init(mount, *options, code=1).stderr
    old.umount()

    pack = next(iter(old.packs()))
    pack.rename(cluster.folder / "aside")
    assert pack.name in cluster.init(mount, *options, code=1).stderr
    assert "did not finish" in cluster.init(mount, *options[:4], code=1).stderr
    (cluster.folder / "aside").rename(pack)
    cluster.init(mount, *options)

    other = cluster.join()
    assert_holds(other / "model", DATA[::-1])
    assert_holds(other / ".ckptfs/snapshots/first/model", DATA)
    assert_holds(other / ".ckptfs/versions/1/model", DATA)
    (other / "new").write_bytes(noise(MIB, "new"))
    assert "holds a store already" in cluster.init(cluster.machine(), *options, code=1).stderr


def test_doctor_tries_the_database_and_the_folder(cluster):
    mount = cluster.join()
    found = findings(mount.path, launcher=mount.launcher)
    assert found["database"]["verdict"] == found["bucket"]["verdict"] == "ok"
    wrong = [*mount.launcher, "env", "PGPASSWORD=wrong"]
    assert "password" in findings(mount.path, launcher=wrong, code=1)["database"]["detail"]
