"""A mount of a bucket's URL, and the commands that take one, beside a writer that goes on."""

import errno
import os
import shutil
import subprocess

import numpy as np
import safetensors.numpy

from ..checkpoints.formats import torch_zip
from ..checkpoints.replay import half_of, living_writer, mkdir, write
from ..fuse.test_unprivileged import home, run_as_the_user  # noqa: F401
from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, assert_same, fails_with, noise
from ..harness.mount import forget_history
from ..harness.waiting import wait_until


def weights(step, size=2 * MIB):
    """Each step changes few bits, so that deltas pay in a bucket."""
    values = np.frombuffer(noise(size, "weights"), np.uint32).copy()
    values[::16] ^= step
    return safetensors.numpy.save({"w": values.view(np.float32)})


def pass_on(writer, follower):
    writer.run("sync", "--remote")
    follower.run("sync", "--remote")


def states(directory, *below):
    listed = ckptfs_json("ls", directory, *below)["checkpoints"]
    return {one["path"]: one["state"] for one in listed}


def test_it_follows_by_itself_with_history_and_only_reads(mount, follow, line):
    followers = [follow(), follow()]
    (mount / "run").mkdir()
    (mount / "run/model.safetensors").write_bytes(weights(1))
    ckptfs("snapshot", "create", mount / "run", "first")
    (mount / "run/model.safetensors").write_bytes(weights(2))
    (mount / "run/done").touch()
    for follower in followers:
        wait_until((follower / "run/done").exists, "the follower")
        assert_holds(follower / "run/model.safetensors", weights(2))
        assert_holds(follower / "run/.ckptfs/snapshots/first/model.safetensors", weights(1))
        with fails_with(errno.EROFS):
            (follower / "run/mine").touch()
        assert "read-only" in ckptfs("snapshot", "create", follower / "run", "x", code=1).stderr
    status = followers[0].status()
    assert (status["bucket"]["following"]["writer_host"], status["errors"]) == (os.uname()[1], [])
    assert followers[0].run("check", "--read-data")["ok"]
    for follower in followers:
        follower.umount()
        assert sum(path.stat().st_size for path in follower.store.rglob("*")) < MIB
    assert {method for method, _, _ in line.requests} == {"GET"}
    (mount / "not-fenced").touch()
    mount.run("sync", "--remote")


def test_an_open_file_outlives_rotation_deltas_collection_and_the_daemon(mount, follow, bucket):
    def save(step):
        (mount / f"step-{step}.safetensors").write_bytes(weights(step))
        mount.run("gc")
        (mount / f"step-{step - 2}.safetensors").unlink(missing_ok=True)
        forget_history(mount)
        mount.run("gc")

    follower = follow()
    save(1)
    pass_on(mount, follower)
    with (follower / "step-1.safetensors").open("rb", buffering=0) as file:
        for step in range(2, 22):  # More than a chain of deltas may be long.
            save(step)
        assert mount.status()["delta_saved_bytes"] > 20 * MIB
        pass_on(mount, follower)
        follower.kill_daemon()
        assert sorted(os.listdir(follower.path)) == ["step-20.safetensors", "step-21.safetensors"]
        assert_same(file.read(), weights(1))
    kept = sum(bucket.sizes("packs/").values())
    mount.run("gc", "--drop-kept")
    mount.run("sync", "--remote")
    wait_until(lambda: sum(bucket.sizes("packs/").values()) < kept / 5, "the deletes")


def test_freed_packs_leave_the_bucket_by_themselves_when_their_time_is_up(new_machine, bucket):
    mount = new_machine("init")
    mount.mount("--keep-freed", "1s")
    (mount / "file").write_bytes(noise(2 * MIB))
    mount.run("sync", "--remote")
    assert bucket.sizes("packs/")
    (mount / "file").unlink()
    forget_history(mount)
    wait_until(lambda: not bucket.sizes("packs/"), "the deletes")


def test_a_checkpoint_that_is_being_loaded_keeps_its_bytes_and_a_log_grows(mount, follow):
    (mount / "last.safetensors").write_bytes(weights(1))
    (mount / "model.onnx").write_bytes(noise(MIB, 1))
    (mount / "log.txt").write_text("one\n")
    mount.run("sync", "--remote")
    follower = follow()
    with (
        (follower / "last.safetensors").open("rb") as file,
        (follower / "model.onnx").open("rb") as other,
        (follower / "log.txt").open() as log,
    ):
        assert log.read() == "one\n"
        (mount / "last.safetensors").write_bytes(weights(2, MIB))
        (mount / "model.onnx").write_bytes(noise(MIB, 2))
        with (mount / "log.txt").open("a") as more:
            more.write("two\n")
        pass_on(mount, follower)
        assert_holds(follower / "last.safetensors", weights(2, MIB))
        assert_same(file.read(), weights(1))
        assert_same(other.read(), noise(MIB, 1))
        assert log.read() == "two\n"
        (mount / "log.txt").unlink()
        pass_on(mount, follower)
        assert os.fstat(log.fileno()).st_size == 8


def test_it_serves_what_it_has_through_an_outage_and_says_so(mount, follow, line):
    (mount / "old").write_bytes(noise(MIB))
    mount.run("sync", "--remote")
    follower = follow()
    assert_holds(follower / "old", noise(MIB))
    line.go_down()
    (mount / "new").touch()
    assert "cannot follow" in wait_until(lambda: follower.status()["errors"], "the error")[0]
    for command in ["latest"], ["wait", "--timeout", "0"]:
        assert "cannot follow" in ckptfs(*command, follower.path, code=3).stderr
    follower.kill_daemon()
    assert_holds(follower / "old", noise(MIB))
    line.behave()
    wait_until((follower / "new").exists, "the follower")
    wait_until(lambda: not follower.status()["errors"], "the error to go")


def test_it_says_so_if_its_prefix_has_gone_to_another_store(mount, new_machine, follow, bucket):
    for name in "abc":
        (mount / name).touch()
        mount.run("sync", "--remote")
    follower = follow()
    mount.umount()
    mount.expect_sound_store = False
    for name in bucket.sizes():
        bucket.remove(name)
    new_machine("init")
    assert "another store" in ckptfs("sync", follower.path, "--remote", code=1).stderr
    assert "another store" in follower.status()["errors"][0]


def test_a_command_that_is_killed_leaves_nothing_in_tmpdir(mount, bucket, proxy, tmp_path):
    (mount / "file").write_bytes(noise(MIB))
    mount.run("sync", "--remote")
    proxy.fault = lambda ask: "stall" if "/packs/" in ask.path else None
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = ["env", f"TMPDIR={scratch}", BINARY, "export", bucket.url, "file", tmp_path / "out"]
    with subprocess.Popen(command) as export:
        wait_until(lambda: proxy.count("GET", "/packs/"), "the download")
        assert os.listdir(scratch)
        export.kill()
    wait_until(lambda: not os.listdir(scratch), "the copy to go")


def test_a_save_is_saving_while_its_writer_lives_and_unfinished_after(new_machine, follow, bucket):
    mount = new_machine("init")
    mount.mount("--auto-heal", "off")
    follower = follow()
    saves = []
    for step in (1, 2):
        saves += [mkdir(f"step-{step}")]
        saves += [write(f"step-{step}/{name}.pt", torch_zip(step)) for name in ("model", "optim")]
    with living_writer(mount.path, [*saves[:-1], half_of(saves[-1])]):
        wait_until((follower / "step-2/optim.pt").exists, "the follower")
        for place in follower.path, bucket.url:
            assert states(place) == {"step-1": "complete", "step-2": "saving"}
    wait_until(lambda: states(follower.path)["step-2"] == "unfinished", "the verdict")
    (mount / "step-2").rename(mount / "gone")
    shutil.rmtree(mount / "gone")


def test_a_first_save_is_not_complete_while_its_second_file_is_on_its_way(mount, follow, proxy):
    follower = follow()
    first = [mkdir("step-1"), write("step-1/model.pt", torch_zip(1))]
    with living_writer(mount.path, first):
        mount.run("sync", "--remote")
        proxy.fault = lambda ask: "500" if ask.command == "PUT" and "/log/" in ask.path else None
        (mount / "step-1/optimizer.pt").write_bytes(torch_zip(2))
        beats = proxy.count("PUT", "/heartbeat")
        wait_until(lambda: proxy.count("PUT", "/heartbeat") >= beats + 2, "the heartbeat")
        follower.run("sync", "--remote")
        assert states(follower.path) == {"step-1": "saving"}
        proxy.behave()
        wait_until(lambda: states(follower.path) == {"step-1": "complete"}, "the verdict")
        assert_holds(follower / "step-1/optimizer.pt", torch_zip(2))


def test_the_cache_is_bounded_and_lies_where_it_is_told(mount, follow, tmp_path):
    data = noise(300 * MIB)
    (mount / "large").write_bytes(data)
    mount.run("sync", "--remote")
    follower = follow("--cache-size", "256M", "--cache-dir", tmp_path / "scratch")
    assert follower.store.is_relative_to(tmp_path / "scratch")
    assert_holds(follower / "large", data)
    assert 100 * MIB < follower.pack_bytes() <= 256 * MIB
    (mount / "large").unlink()
    forget_history(mount)
    mount.run("gc", "--drop-kept")


def test_a_killed_followers_folder_is_no_store_and_is_cleared(mount, follow, bucket):
    first = follow()
    first.kill()
    assert "did not finish" in ckptfs("mount", first.store, first.path, code=1).stderr
    os.utime(first.store, (0, 0))
    follow()
    assert not first.store.exists()


def test_a_user_reads_the_private_files_of_a_writer_with_another_id(mount, bucket, home):  # noqa: F811
    (mount / "run").mkdir(0o700)
    (mount / "run/model.safetensors").write_bytes(weights(1))
    (mount / "run/model.safetensors").chmod(0o600)
    ckptfs("snapshot", "create", mount / "run", "kept")
    mount.run("sync", "--remote")
    script = f"""
        export HOME=$PWD XDG_CACHE_HOME=
        mkdir mnt
        ./ckptfs mount {bucket.url} mnt
        trap 'fusermount3 -uzq mnt || true' EXIT
        test -r "mnt/$(./ckptfs latest {bucket.url} run)"
        cat mnt/run/model.safetensors > live
        cat mnt/run/.ckptfs/snapshots/kept/model.safetensors > kept
        ./ckptfs latest mnt/run
        ./ckptfs umount mnt
    """
    run_as_the_user(home, script)
    assert_holds(home / "live", weights(1))
    assert_holds(home / "kept", weights(1))


def test_commands_take_a_url_and_a_path_in_it(new_machine, bucket, key_file, tmp_path):
    key = ("--key-file", key_file)
    mount = new_machine("init", *key)
    mount.mount()
    (mount / "a b/run").mkdir(parents=True)
    (mount / "link").symlink_to("a b/../a b/run")
    (mount / "loop").symlink_to("loop")
    (mount / "outside").symlink_to(mount / "link")
    for step in (1, 2):
        (mount / f"a b/run/step-{step}.safetensors").write_bytes(weights(step))
    ckptfs("snapshot", "create", mount / "a b/run", "kept")
    wait_until(lambda: ckptfs_json("versions", mount / "a b/run")["versions"], "a version")
    mount.run("sync", "--remote")

    both = {f"step-{step}.safetensors": "complete" for step in (1, 2)}
    for path in "a b/run", "/a b/run/", "link", "a b/run/.ckptfs/snapshots/kept":
        assert states(bucket.url, path, *key) == both
    assert states(f"{bucket.url}/a b", "run", *key) == both
    assert ckptfs_json("versions", bucket.url, "a b/run", *key)["versions"]
    usage = ckptfs_json("du", bucket.url, "a b/run/step-1.safetensors", *key)
    assert (usage["files"], usage["written_bytes"]) == (1, len(weights(1)))
    for number, place in enumerate([(bucket.url, "a b"), (f"{bucket.url}/a b",)]):
        latest = ckptfs("latest", *place, *key).stdout.removesuffix("\n")
        ckptfs("export", place[0], latest, tmp_path / f"out-{number}", *key)
        assert_holds(tmp_path / f"out-{number}", weights(2))

    for arguments, code, message in [
        (("ls", bucket.url, "nothing", *key), 1, "holds no nothing"),
        (("ls", bucket.url, "loop", *key), 1, "loop of links"),
        (("ls", bucket.url, "..", *key), 1, "out of the store"),
        (("export", bucket.url, "outside", tmp_path / "x", *key), 1, "machine that wrote it"),
        (("ls", bucket.url), 1, "pass --key-file"),
        (("ls", bucket.url + "-other"), 1, "holds no ckptfs store"),
        (("ls", mount.path, "link"), 2, "one argument too many"),
        (("mount", bucket.url + "/link", tmp_path, *key), 1, f"in the store {bucket.url};"),
    ]:
        assert message in ckptfs(*arguments, code=code).stderr


def test_a_config_file_can_name_a_url(mount, bucket, new_mount, tmp_path):
    (mount / "file").touch()
    mount.run("sync", "--remote")
    follower = new_mount("unused", "there")
    config = tmp_path / "follow.toml"
    config.write_text(f'store = "{bucket.url}"\nmountpoint = "there"\ncache-dir = "scratch"\n')
    ckptfs("mount", "--config", config)
    follower.adopt_daemon()
    assert os.listdir(follower.path) == ["file"]
    assert follower.status()["store"].startswith(str(tmp_path / "scratch"))
    ckptfs("restart", "--config", config)
    follower.adopt_daemon()


def test_tensors_are_read_on_a_follower(mount, follow):
    for step, value in (1, 3), (2, np.nan):
        state = {"w": np.full(4, value, np.float32)}
        safetensors.numpy.save_file(state, mount / f"step-{step}.safetensors")
    follower = follow()
    pass_on(mount, follower)
    (found,) = ckptfs_json("tensors", follower / "step-1.safetensors")["tensors"]
    assert found["norm"] == 6
    assert ckptfs("latest", follower.path, "--finite").stdout.endswith("step-1.safetensors\n")
