"""Plain files from a store that is not mounted, sound or damaged."""

import io
import os
import signal
import subprocess
import tarfile

import numpy as np

from ..harness import machine
from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, noise
from ..harness.mount import forget_history
from ..harness.waiter import files_of, save, weights
from ..harness.waiting import DEADLINE
from .versions import cut, plant, snapshot, tree
from .writers import assert_old, run_writer, save_old


def test_export_needs_no_fuse(mount, tmp_path):
    machine.need_mount_namespaces()
    run, target = mount / "run", tmp_path / "out"
    plant(run, {"inner/state": b"step 1", "empty": b""})
    save_old(run / "model.bin").chmod(0o640)
    os.link(run / "model.bin", run / "inner/twin")
    (run / "last").symlink_to("model.bin")
    before = tree(run)
    mount.umount()

    hide_dev = 'mount -t tmpfs none /dev && mknod /dev/null c 1 3 && exec "$@"'
    launcher = ["unshare", "--mount", "--propagation", "private", "sh", "-c", hide_dev, "sh"]
    ckptfs("export", mount.store, "run", target, launcher=launcher)
    assert tree(target) == before
    assert_old(target / "model.bin")
    assert (target / "model.bin").stat().st_mode & 0o777 == 0o640
    assert (target / "model.bin").samefile(target / "inner/twin")


def test_export_from_history(mount, tmp_path):
    run = mount / "run"
    plant(run, {"model.bin": noise(MIB, "old")})
    snapshot(run, "first")
    plant(run, {"model.bin": noise(MIB, "new")})
    ckptfs("export", mount.store, "run", tmp_path / "mounted", code=1)
    mount.umount()
    for path, seed in {
        "versions/1": "old",
        "snapshots/first": "old",
        "versions/latest": "new",
    }.items():
        target = tmp_path / path.replace("/", "-")
        ckptfs("export", mount.store, f"run/.ckptfs/{path}", target)
        assert_holds(target / "model.bin", noise(MIB, seed))
    ckptfs("export", mount.store, "run/model.bin", tmp_path / "file")

    assert "exists" in ckptfs("export", mount.store, "/", tmp_path / "file", code=1).stderr
    assert_holds(tmp_path / "file", noise(MIB, "new"))
    assert "nothing" in ckptfs("export", mount.store, "nothing", tmp_path / "out", code=1).stderr
    assert not (tmp_path / "out").exists()


def tar_of(mount, path, code=0):
    command = [BINARY, "export", mount.store, path, "-"]
    done = subprocess.run(command, capture_output=True, timeout=DEADLINE)
    assert done.returncode == code, done.stderr
    return done


def untar(data, target):
    target.mkdir()
    return subprocess.run(["tar", "-x", "--xattrs", "-C", target], input=data).returncode


def test_a_file_that_was_closed_half_written_is_not_exported_under_its_name(mount, tmp_path):
    whole = weights(1)
    plant(
        mount / "run", {"model.safetensors": whole[: len(whole) // 2], "other.safetensors": whole}
    )
    assert "in a mount" in ckptfs("export", mount.path, "run", tmp_path / "out", code=1).stderr
    mount.umount()
    result = ckptfs_json("export", mount.store, "run", tmp_path / "out", code=1)
    assert [one["path"] for one in result["interrupted"]] == ["model.safetensors"]
    names = ["model.safetensors.interrupted", "other.safetensors"]
    assert sorted(os.listdir(tmp_path / "out")) == names


def test_an_interrupted_file_fails_the_export_and_is_named(mount, tmp_path):
    run, torn = mount / "run", weights(1)[:1000]
    plant(run, {"config.json": b"{}"})
    run_writer(f"os.write(overwrite(), {torn!r}); die()", run / "model.safetensors")
    snapshot(run, "torn")
    mount.umount()
    mount.expect_sound_store = False
    for path in "run", "run/.ckptfs/snapshots/torn", "run":
        target = tmp_path / os.path.basename(path)
        result = ckptfs_json("export", mount.store, path, target, code=1)
        assert [file["path"] for file in result["interrupted"]] == ["model.safetensors"]
        assert sorted(os.listdir(target)) == ["config.json", "model.safetensors.interrupted"]
        assert_holds(target / "model.safetensors.interrupted", torn)
    done = tar_of(mount, "run", code=1)
    assert b"interrupted: model.safetensors" in done.stderr
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as tar:
        assert sorted(tar.getnames()) == [
            "run",
            "run/config.json",
            "run/model.safetensors.interrupted",
        ]


def test_an_export_that_was_cut_off_can_be_run_again(mount, tmp_path):
    run, target = mount / "run", tmp_path / "out"
    plant(run, {f"inner/{name}": noise(1000, name) for name in "abcdefgh"})
    plant(run, {"inner/large": noise(32 * MIB, "large")})
    (run / "inner").chmod(0o750)
    before = tree(run)
    mount.umount()
    limit = ["prlimit", f"--fsize={24 * MIB}", "--core=0"]
    ckptfs("export", mount.store, "run", target, launcher=limit, code=-signal.SIGXFSZ)
    there = {file: file.stat().st_ino for file in (target / "inner").glob("[a-z]*")}
    assert there and target / "inner/large" not in there

    result = ckptfs_json("export", mount.store, "run", target)
    assert (result["skipped_files"], result["files"]) == (len(there), 9 - len(there))
    assert tree(target) == before
    assert {file: file.stat().st_ino for file in there} == there
    assert (target / "inner").stat().st_mode & 0o777 == 0o750


def test_the_users_files_in_the_target_stay_as_they_are(mount, tmp_path):
    run, target = mount / "run", tmp_path / "out"
    plant(run, {"same": b"1", "other": b"2", "dated": b"3", "new": b"4", "inner/file": b"5"})
    os.utime(run / "dated", (10**9, 10**9))
    mount.umount()
    plant(target, {"same": b"1", "other": b"x", "dated": b"y", "own/notes": b"z"})
    os.utime(target / "dated", (10**9, 10**9))
    (target / "inner").symlink_to("own")
    target.chmod(0o711)
    before = tree(target)
    result = ckptfs_json("export", mount.store, "run", target, code=1)
    assert sorted(file["path"] for file in result["conflicts"]) == ["dated", "inner", "other"]
    assert (result["files"], result["skipped_files"]) == (1, 1)
    assert tree(target) == before | {"new": b"4"}
    assert target.stat().st_mode & 0o777 == 0o711


def test_a_checkpoint_in_the_target_never_mixes_two_saves(mount, tmp_path):
    for step in 1, 2:
        save(mount / "run", step)
    mount.umount()
    other_save = {"model.safetensors": weights("other")}
    plant(tmp_path / "out/checkpoint-1", other_save)
    plant(tmp_path / "out/checkpoint-2", {"config.json": b"{}"})
    result = ckptfs_json("export", mount.store, "run", tmp_path / "out", code=1)
    assert [one["path"] for one in result["withheld"]] == ["checkpoint-1"]
    assert tree(tmp_path / "out/checkpoint-1") == other_save
    assert tree(tmp_path / "out/checkpoint-2") == files_of(2)


def test_an_unfinished_save_of_whole_files_is_named(mount, tmp_path):
    save(mount / "run", 1)
    (save(mount / "run", 2) / "checkpoint-is-incomplete.txt").touch()
    mount.umount()
    result = ckptfs_json("export", mount.store, "run", tmp_path / "out", code=1)
    assert [one["path"] for one in result["incomplete"]] == ["checkpoint-2"]
    ckptfs("export", mount.store, "run/checkpoint-2", tmp_path / "2", code=1)
    ckptfs("export", mount.store, "run/checkpoint-1", tmp_path / "1")


def test_a_file_goes_into_a_directory(mount, tmp_path):
    plant(mount.path, {"a": b"1", "b": b"2"})
    mount.umount()
    ckptfs("export", mount.store, "a", f"{tmp_path}/new/")
    ckptfs("export", mount.store, "b", tmp_path / "new")
    assert tree(tmp_path / "new") == {"a": b"1", "b": b"2"}
    assert b"hdrcharset" not in tar_of(mount, "/").stdout


def test_export_as_a_tar(mount, tmp_path):
    run = mount / "run"
    plant(run, {os.fsdecode(b"odd \xff\n\xc3\xa9/" + b"long" * 50): b"text", "empty": b""})
    save_old(run / "model.bin").chmod(0o640)
    os.link(run / "model.bin", run / "twin")
    (run / "last").symlink_to("model.bin")
    for name, data in ("holes", b"data"), ("hole", b""):
        with open(run / name, "wb") as file:
            os.pwrite(file.fileno(), data, 5 * MIB)
            file.truncate(9 * MIB)
    before = tree(run)
    mount.umount()
    data = tar_of(mount, "run").stdout
    assert len(data) < 3 * MIB
    assert untar(data, tmp_path / "out") == 0
    copy = tmp_path / "out/run"
    assert tree(copy) == before
    assert_old(copy / "model.bin")
    assert (copy / "model.bin").stat().st_mode & 0o777 == 0o640
    assert (copy / "model.bin").samefile(copy / "twin")
    assert "both" in ckptfs("export", mount.store, "run", "-", "--json", code=2).stderr


def save_victim(mount):
    """Returns a pack that only run/victim uses."""
    plant(mount.path, {"run/victim": noise(4 * MIB, "victim")})
    mount.sync()
    (pack,) = mount.packs()
    plant(mount.path, {"run/a": noise(MIB, "a"), "run/z": noise(MIB, "z")})
    mount.expect_sound_store = False
    return pack


def test_a_damaged_store_gives_up_the_rest(mount, tmp_path):
    pack = save_victim(mount)
    mount.umount()
    with open(pack, "r+b") as file:
        file.seek(2 * MIB)
        file.write(bytes(200_000))  # More than parity mends.
    result = ckptfs_json("export", mount.store, "/", tmp_path / "out", code=1)
    assert [file["path"] for file in result["damaged"]] == ["run/victim"]
    saved = tree(tmp_path / "out/run")
    assert sorted(saved) == ["a", "victim.damaged", "z"]
    for name in "az":
        assert_holds(tmp_path / "out/run" / name, noise(MIB, name))

    # Each byte is right or zero, and the chunks beside the damage are saved.
    got, whole = (
        np.frombuffer(data, np.uint8)
        for data in (saved["victim.damaged"], noise(4 * MIB, "victim"))
    )
    assert ((got == whole) | (got == 0)).all()
    assert (got == whole).mean() > 0.1

    done = tar_of(mount, "/", code=1)
    assert b"breaks off in run/victim" in done.stderr
    assert untar(done.stdout, tmp_path / "from-tar") != 0


def test_check_names_damage_that_only_history_holds(mount):
    pack = save_victim(mount)
    number = cut(mount / "run")
    snapshot(mount / "run", "kept")
    (mount / "run/victim").unlink()
    mount.umount()
    pack.unlink()
    report = mount.run("check", code=1)
    assert report["damaged"] == []
    assert {file["path"] for file in report["damaged_history"]} >= {
        f"run/.ckptfs/versions/{number}/victim",
        "run/.ckptfs/snapshots/kept/victim",
    }
    mount.mount()
    assert "snapshots/kept/victim" in ckptfs("check", mount / "run", code=1).stdout
    ckptfs("snapshot", "delete", mount / "run", "kept")
    forget_history(mount)
    mount.run("gc")
    mount.expect_sound_store = True
