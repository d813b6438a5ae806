import errno
import hashlib
import os

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import KIB, MIB, assert_holds, fails_with, noise

FRAME = 64 * KIB + 28
DATA = noise(20 * MIB, "data")


def test_the_bucket_gives_nothing_away_and_no_nonce_repeats(
    new_machine, recovered, bucket, key_file
):
    small = noise(100 * KIB, "one chunk")
    mount = new_machine("init", "--key-file", key_file)
    mount.mount()
    (mount / "secret-name").write_bytes(small)
    (mount / "model").write_bytes(DATA)
    mount.umount()
    mount = recovered(mount, "--key-file", key_file)
    with open(mount / "model", "rb", buffering=0) as file:
        assert os.pread(file.fileno(), 100, 11 * MIB + 5) == DATA[11 * MIB + 5 :][:100]
    assert mount.status()["bucket"]["downloaded_bytes"] < 9 * MIB
    (mount / "after").write_bytes(DATA[::-1])
    assert_holds(mount / "model", DATA)
    mount.umount()

    objects = [bucket.read(name) for name in bucket.sizes() if name != "ckptfs.json"]
    everything = b"".join([*objects, bucket.read("ckptfs.json"), str(bucket.sizes()).encode()])
    leaves = (small[at : at + 16 * KIB] for at in range(0, len(small), 16 * KIB))
    digest = hashlib.sha256(b"".join(hashlib.sha256(leaf).digest() for leaf in leaves))
    key = key_file.read_bytes()
    for secret in (b"secret-name", small[:32], DATA[MIB:][:32], digest.digest(), key):
        assert secret not in everything
        assert secret.hex().encode() not in everything
    nonces = [data[at : at + 12] for data in objects for at in range(0, len(data), FRAME)]
    assert len(set(nonces)) == len(nonces) > 600
    assert not any(key in path.read_bytes() for path in mount.store.rglob("*") if path.is_file())


def test_a_wrong_key_is_a_clear_error(new_machine, bucket, key_file, tmp_path):
    mount = new_machine("init", "--key-file", key_file)
    wrong, short, pipe = tmp_path / "wrong", tmp_path / "short", tmp_path / "pipe"
    os.mkfifo(pipe)
    wrong.write_bytes(os.urandom(32))
    short.write_text("hunter2")
    for command in [
        ("recover", tmp_path / "new", "--blobs", bucket.url),
        ("check", bucket.url),
        ("mount", mount.store, mount.path),
    ]:
        assert "is the wrong key" in ckptfs(*command, "--key-file", wrong, code=1).stderr
        assert "32 bytes" in ckptfs(*command, "--key-file", short, code=1).stderr
        assert "is a pipe" in ckptfs(*command, "--key-file", pipe, code=2).stderr
    assert "pass --key-file" in ckptfs("check", bucket.url, code=1).stderr

    key_file.rename(tmp_path / "moved")
    assert str(key_file) in ckptfs("mount", mount.store, mount.path, code=1).stderr
    mount.mount("--key-file", tmp_path / "moved")
    assert mount.status()["bucket"]["encrypted"]
    (tmp_path / "moved").rename(key_file)


def test_a_run_that_spoils_two_frames_of_a_full_pack_is_mended(new_machine, bucket, key_file):
    mount = new_machine("init", "--key-file", key_file)
    mount.mount()
    (mount / "model").write_bytes(noise(20 * MIB))
    mount.umount()
    pack = bytearray(bucket.read(bucket.largest_pack()))
    pack[MIB + 1000 : MIB + 1000 + 65536] = bytes(65536)
    bucket.write(bucket.largest_pack(), pack)
    report = ckptfs_json("check", bucket.url, "--read-data", "--key-file", key_file)
    assert report["mended_packs"] == 1


def test_a_changed_byte_costs_only_the_chunks_of_its_frame(
    new_machine, recovered, bucket, key_file
):
    mount = new_machine("init", "--key-file", key_file)
    mount.mount()
    for name in "abc":
        (mount / name).write_bytes(noise(MIB, name))
    mount.umount()
    bucket.flip_a_byte(bucket.largest_pack())
    report = ckptfs_json("check", bucket.url, "--read-data", "--key-file", key_file, code=1)
    # Workers fill packs in any order, and the frame may straddle two files' chunks.
    damaged = {file["path"] for file in report["damaged"]}
    assert len(damaged) in (1, 2)
    mount = recovered(mount, "--key-file", key_file)
    mount.expect_sound_store = False
    for name in damaged:
        with fails_with(errno.EIO):
            (mount / name).read_bytes()
    for name in set("abc") - damaged:
        assert_holds(mount / name, noise(MIB, name))
