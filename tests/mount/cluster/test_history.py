"""Versions, `latest`, `heal` and collection, with the writers on another mount."""

import subprocess
import time

import numpy as np
from safetensors.numpy import save

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, noise
from ..harness.mount import forget_everything
from ..harness.waiter import assert_is_save, evaluating
from ..harness.waiter import save as save_step
from ..harness.waiting import wait_until

WEIGHTS = np.random.default_rng(0).standard_normal((4, MIB // 4), np.float32)
HALF_A_SAVE = 'exec 3>&1; { head -c 2M "$0"; echo >&3; read _; } | cat >step-2.safetensors'


def model(step):
    weights = WEIGHTS.copy()
    weights[:, ::1000] += step
    return save({f"layer{number}": layer for number, layer in enumerate(weights)})


def latest(run):
    return ckptfs("latest", run).stdout.strip().removeprefix(f"{run}/")


def start_writer(cluster, script, run):
    """It lives, after its script, until it is killed or its input is closed."""
    (cluster.folder / "model").write_bytes(model(2))
    command = ["sh", "-c", f"{script}; echo; read _", cluster.folder / "model"]
    writer = subprocess.Popen(command, cwd=run, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    cluster.stack.callback(writer.wait)
    cluster.stack.callback(writer.stdin.close)
    writer.stdout.readline()
    return writer


def save_in_a_job(path, step):
    """By a process that is gone afterwards, since the last save's writers count as the next's."""
    subprocess.run(["dd", "status=none", "bs=1M", f"of={path}"], input=model(step), check=True)


def test_a_version_waits_for_a_writer_on_another_mount(cluster, pair):
    leader, other = pair
    (other / "step-1.safetensors").write_bytes(model(1))
    versions = leader / ".ckptfs/versions"
    wait_until((versions / "latest/step-1.safetensors").exists, "a version")
    before = sorted(versions.iterdir())
    writer = start_writer(cluster, HALF_A_SAVE, other.path)
    time.sleep(4)
    assert sorted(versions.iterdir()) == before
    assert latest(leader.path) == "step-1.safetensors"
    ckptfs("heal", leader.path)
    assert (leader / "step-2.safetensors").exists()
    writer.stdin.close()
    wait_until(lambda: sorted(versions.iterdir()) != before, "the next version")


def test_heal_undoes_the_save_of_a_dead_machine(cluster, pair):
    survivor, victim = pair
    (survivor / "step-1.safetensors").write_bytes(model(1))
    start_writer(cluster, HALF_A_SAVE, victim.path)
    victim.kill()
    ckptfs("heal", survivor.path)
    assert [path.name for path in survivor.path.iterdir()] == ["step-1.safetensors"]


def test_a_survivor_undoes_a_mix_that_a_dead_machine_left(cluster, pair):
    survivor, victim = pair
    for name in ("model.pt", "optimizer.pt"):
        (cluster.folder / name).write_bytes(model(1))
    copy = f"cat <{cluster.folder}/$name >$name"
    script = f"for name in model.pt optimizer.pt; do {copy}; done"
    subprocess.run(["sh", "-c", script], cwd=victim.path, check=True)
    writer = start_writer(cluster, 'exec 3>model.pt; cat "$0" >&3; exec 3>&-', victim.path)
    assert ckptfs("latest", survivor.path, code=4).stdout == ""
    victim.kill()
    writer.kill()
    wait_until(lambda: (survivor / "model.pt").read_bytes() == model(1), "it to be healed")


def test_auto_heal_waits_for_a_process_on_another_mount(cluster, pair):
    leader, other = pair
    save_in_a_job(other / "step-1.safetensors", 1)
    writer = start_writer(cluster, 'printf "\\0" >step-2.safetensors', other.path)
    wait_until((leader / ".ckptfs/versions/latest/step-2.safetensors").exists, "a version")
    time.sleep(2)
    assert (leader / "step-2.safetensors").exists()
    writer.kill()
    writer.wait()
    wait_until(lambda: not (leader / "step-2.safetensors").exists(), "it to be healed")


def test_snapshots_restores_and_retention_reach_all_mounts(pair):
    leader, other = pair
    (other / "run").mkdir()
    (other / "run/file").write_text("first")
    ckptfs("snapshot", "create", other / "run", "kept")
    (leader / "run/file").write_text("second")
    assert (other / "run/file").read_text() == "second"
    ckptfs("restore", leader / "run", "kept")
    assert (other / "run/file").read_text() == "first"
    ckptfs("policy", other / "run", "--keep-last", "1", "--keep-within", "0", "--force")
    wait_until(lambda: len(ckptfs_json("versions", other / "run")["versions"]) == 1, "retention")


def test_replicas_are_stored_once_and_saves_become_deltas(cluster, pair):
    for rank, mount in enumerate(pair):
        (mount / f"replica-{'ab'[rank]}").write_bytes(noise(8 * MIB))
    assert cluster.pack_bytes() < 8.1 * MIB
    forget_everything(pair[1])
    assert cluster.packs() == []

    for step, mount in enumerate(pair):
        (mount / f"step-{step}.safetensors").write_bytes(model(step))
    pair[1].run("gc")
    assert cluster.pack_bytes() < len(model(0))
    assert_holds(pair[1] / "step-0.safetensors", model(0))


def test_space_comes_back_unasked(cluster, pair):
    other = pair[1]
    ckptfs("policy", other.path, "--max-age", "0", "--force")
    (other / "file").write_bytes(noise(2 * MIB))
    (other / "file").unlink()
    wait_until(lambda: cluster.packs() == [], "collection")


def test_a_waiter_holds_what_another_mount_removes(pair):
    writer, reader = pair
    save_step(writer / "run", 1)
    assert [one["uploaded"] for one in ckptfs_json("ls", reader / "run")["checkpoints"]] == [True]
    with evaluating(reader / "run", "--uploaded") as waiting:
        path = waiting.path()
        save_step(writer / "run", 2, keep=1)
        reader.kill_daemon()
        ckptfs("prune", writer.path, "--all")
        writer.run("gc", "--drop-kept")
        assert_is_save(path, 1)
        assert_is_save(waiting.next_path(), 2)
