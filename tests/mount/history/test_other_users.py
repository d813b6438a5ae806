"""History grants no access, and only a directory's owner changes it."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from ..harness import machine
from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.files import MIB, new_directory, noise
from ..harness.mount import Mount
from ..harness.processes import OTHER_GROUP, OTHER_USER
from ..harness.waiter import evaluating
from ..harness.waiter import save as save_step
from ..harness.waiting import DEADLINE, wait_until
from ..tensors.test_sweeps import model, put
from .versions import cut, numbers, plant, snapshot, tree
from .writers import run_writer, save_old

SECRET = b"the secret"


@pytest.fixture(scope="module")
def public():
    """A mount and a copy of the binary, on a path that is open to all, as pytest's is not."""
    machine.need_root()
    machine.need_fuse()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copyfile(BINARY, folder / "ckptfs")
        (folder / "ckptfs").chmod(0o755)
        (folder / "mnt").mkdir()
        with Mount(folder / "store", folder / "mnt") as mount:
            mount.mount("-o", "allow_other")
            yield mount


@pytest.fixture
def run(public):
    """Root's, but anyone may read it. `own` beside it is the other user's."""
    parent = new_directory(public.path)
    for path in (parent, parent / "run", parent / "own"):
        path.mkdir(exist_ok=True)
        path.chmod(0o755)
    os.chown(parent / "own", OTHER_USER, OTHER_GROUP)
    return parent / "run"


@pytest.fixture
def own(run):
    return run.parent / "own"


def as_other(*command):
    switch = ["setpriv", f"--reuid={OTHER_USER}", f"--regid={OTHER_GROUP}", "--clear-groups"]
    return subprocess.run(
        [*switch, *command], cwd="/", capture_output=True, text=True, timeout=DEADLINE
    )


def can_read(path):
    assert path.exists()
    return as_other("cat", path).returncode == 0


@pytest.fixture
def other(public):
    """Runs ckptfs as the other user, and insists on success or on the reason for its refusal."""

    def command(*arguments, refused=None, code=1):
        done = as_other(public.path.parent / "ckptfs", *arguments)
        assert done.returncode == (code if refused else 0), done.stdout + done.stderr
        assert (refused or "") in done.stderr
        return done

    return command


def save(path, mode, data=SECRET):
    path.write_bytes(data)
    path.chmod(mode)


def test_a_waiter_gets_and_holds_only_what_its_user_may_read(public, run, other):
    for job, mode in ("closed", 0o700), ("open", 0o755):
        saved = save_step(run / job, 1)
        (run / job).chmod(mode)
    (saved / "config.json").chmod(0o600)
    other("wait", run / "closed", refused="ermission denied")
    switch = ["setpriv", f"--reuid={OTHER_USER}", f"--regid={OTHER_GROUP}", "--clear-groups"]
    launcher = [*switch, public.path.parent / "ckptfs"]
    with evaluating(run, launcher=launcher) as theirs, evaluating(run / "open") as ours:
        held, roots = theirs.path(), ours.path()
        shutil.rmtree(saved)
        assert held.parent.name == "open"
        assert can_read(held / "trainer_state.json") and not can_read(held / "config.json")
        assert not can_read(roots / "trainer_state.json")
        save_step(run / "closed", 2)
        save_step(run / "open", 3)
        assert theirs.next_path().name == "checkpoint-3"


def test_reading_takes_the_recorded_and_the_present_permissions(run):
    modes = {"open": 0o644, "closed since": 0o644, "opened since": 0o600, "removed": 0o600}
    for name, mode in modes.items():
        save(run / name, mode)
    (run / "inner").mkdir(0o755)
    save(run / "inner/file", 0o644)
    kept = snapshot(run, "kept")
    assert can_read(kept / "closed since") and can_read(kept / "inner/file")

    (run / "closed since").chmod(0o600)
    (run / "opened since").chmod(0o644)
    (run / "removed").unlink()
    (run / "inner").chmod(0o700)
    assert [name for name in [*modes, "inner/file"] if can_read(kept / name)] == ["open"]
    run.chmod(0o700)
    assert not can_read(kept / "open")


def test_a_former_owner_loses_the_history_too(run):
    save(run / "file", 0o600)
    os.chown(run / "file", OTHER_USER, OTHER_GROUP)
    kept = snapshot(run, "kept")
    assert can_read(kept / "file")
    os.chown(run / "file", 0, 0)
    assert not can_read(kept / "file")


def test_setuid_is_dropped(run, own, other):
    save(run / "tool", 0o6755)
    kept = snapshot(run, "kept")
    other("clone", run / "tool", own / "live")
    other("clone", kept / "tool", own / "recorded")
    for path in (kept / "tool", own / "live", own / "recorded"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o755
    assert (own / "live").stat().st_uid == (own / "recorded").stat().st_uid == OTHER_USER


def test_only_the_owner_changes_history(run, own, other):
    run.chmod(0o777)
    save(run / "file", 0o666)
    snapshot(run, "kept")
    other("versions", run)
    other("snapshot", "list", run)
    other("policy", run)
    for command in (
        ["snapshot", "create", run, "new"],
        ["snapshot", "delete", run, "kept"],
        ["policy", run, "--keep-last", "0"],
        ["policy", run, "--inherit"],
        ["prune", run, "--all"],
        ["restore", run, "kept"],
    ):
        other(*command, refused="owner")
    assert numbers(run) == [1]
    assert os.listdir(run / ".ckptfs/snapshots") == ["kept"]

    other("snapshot", "create", own, "mine")
    other("policy", own, "--keep-last", "1")
    other("restore", own, "mine")
    other("prune", own, "--all")
    other("snapshot", "delete", own, "mine")


def test_prune_passes_over_what_others_own_below(own, other):
    plant(own, {"theirs/file": b"data"})
    snapshot(own, "kept")
    other("prune", own, "--all")
    assert (numbers(own), numbers(own / "theirs")) == ([], [1])


def test_what_is_unreadable_cannot_be_copied(run, own, other):
    save(run / "secret", 0o600)
    save(run / "open", 0o644, b"open")
    kept = snapshot(run, "kept")
    for source in (run, run / "secret", kept, kept / "secret"):
        other("clone", source, own / "copy", refused="denied")
    other("restore", run, "kept", "--to", own / "copy", refused="denied")
    other("clone", run / "open", run / "copy", refused="denied")
    assert tree(own) == {}
    other("restore", run, "kept", "--only", "open", "--to", own / "copy")
    assert tree(own / "copy") == {"open": b"open"}


def test_owning_the_directory_does_not_open_its_files(own, other):
    save(own / "secret", 0o600)
    snapshot(own, "kept")
    (own / "secret").unlink()
    other("restore", own, "kept", refused="denied")
    assert tree(own) == {}


def test_diff_shows_nothing_of_what_is_unreadable(run, other):
    def save_weights(value):
        safetensors.numpy.save_file({"hidden": np.full(9, value)}, run / "model.safetensors")
        (run / "model.safetensors").chmod(0o600)

    save_weights(1.0)
    snapshot(run, "kept")
    save_weights(2.0)
    assert "hidden" in ckptfs("diff", run, "kept").stdout
    assert "hidden" not in other("diff", run, "kept").stdout

    (run / "private").mkdir(0o700)
    save(run / "private/hidden", 0o644)
    assert "hidden" not in other("diff", run, "kept", refused="denied").stdout
    other("versions", run / "private", refused="denied")


def test_torn_bytes_are_as_private_as_their_file(run):
    path = save_old(run / "model.bin")
    path.chmod(0o600)
    run_writer("os.write(overwrite(), TORN); die()", path)
    assert not can_read(run / ".ckptfs/interrupted/1-model.bin")


def test_only_the_mounts_owner_runs_what_reads_the_whole_store(public, own, other):
    for command in ("check", "gc"):
        other(command, own, refused="only root and the user who mounted")
    for command in ("status", "sync"):
        other(command, own)
    other("umount", public.path, refused="cannot unmount")


def test_the_store_is_closed_to_others(public, run, other):
    store = public.path.parent / "closed"
    store.mkdir()
    store.chmod(0o777)
    ckptfs("init", store)
    for folder in (store, public.store):
        assert not can_read(folder / "format.json")
        for command in (["du"], ["check"], ["gc"], ["export", "/", run.parent / "own/out"]):
            other(command[0], folder, *command[1:], refused="ermission denied")


def test_history_of_a_private_directory_is_closed_to_every_command(run, own, other):
    save(run / "file", 0o644)
    snapshot(run, "kept")
    for mode in (0o700, 0o711, 0o744):
        run.chmod(mode)
        for command in (
            ["versions", run],
            ["snapshot", "list", run],
            ["policy", run],
            ["latest", run],
            ["heal", run, "--dry-run"],
            ["prune", run, "--dry-run"],
            ["diff", run, "1", "1"],
            ["restore", run, "1", "--to", own / "copy"],
            ["clone", run, own / "copy"],
        ):
            other(*command, refused="denied")
        other("restore", run, "kept", "--to", own / "copy", refused="ckptfs: ")


def test_nothing_is_copied_to_where_the_caller_cannot_write(run, own, other):
    plant(own, {"inner/file": b"mine"})
    snapshot(own, "kept")
    other("clone", own, run / "copy", refused="denied")
    other("restore", own, "kept", "--only", "inner/file", "--to", run / "copy", refused="denied")
    (own / "inner/file").write_bytes(b"root's")
    other("restore", own, "kept", refused="denied")
    assert (tree(run), (own / "inner/file").read_bytes()) == ({}, b"root's")


@pytest.mark.parametrize("elsewhere", [False, True])
def test_restoring_one_file_brings_back_the_directory_that_hid_it(run, elsewhere):
    (run / "private").mkdir(0o700)
    save(run / "private/file", 0o644)
    snapshot(run, "kept")
    shutil.rmtree(run / "private")
    target = run / "copy" if elsewhere else run
    ckptfs("restore", run, "kept", "--only", "private/file", *(["--to", target] * elsewhere))
    assert not can_read(target / "private/file")


@pytest.mark.parametrize("removed", [False, True])
def test_snapshots_do_not_name_what_an_unlistable_directory_held(run, other, removed):
    (run / "unlistable/hidden").mkdir(parents=True)
    (run / "unlistable").chmod(0o711)
    snapshot(run / "unlistable/hidden", "kept")
    shutil.rmtree(run / ("unlistable" if removed else "unlistable/hidden"))
    assert "hidden" in ckptfs("snapshot", "list", run).stdout
    assert "hidden" not in other("snapshot", "list", run).stdout + other("versions", run).stdout


def sees_secret(directory):
    """Whether the other user can find its bytes or its name anywhere in the history."""
    found = as_other("find", directory / ".ckptfs").stdout
    assert "versions" in found
    return (
        "hidden" in found
        or as_other("grep", "-rq", "secret", directory / ".ckptfs").returncode == 0
    )


@pytest.mark.parametrize(
    "lose",
    [
        pytest.param(lambda path: path.unlink(), id="deleted"),
        pytest.param(lambda path: path.rename(path.parents[2] / "closed/moved"), id="moved"),
    ],
)
def test_what_went_while_a_folder_was_private_stays_private(run, other, lose):
    for name in ("private", "closed"):
        (run / name).mkdir(0o700)
    plant(run, {"private/inner/hidden": SECRET, "private/inner/open": b"open"})
    cut(run)
    lose(run / "private/inner/hidden")
    cut(run)
    (run / "private").chmod(0o755)
    assert can_read(run / "private/inner/.ckptfs/versions/1/open")
    assert not sees_secret(run) and not sees_secret(run / "private/inner")
    assert (
        "hidden"
        not in other("trash", run).stdout + other("diff", run / "private/inner", "1").stdout
    )
    counted = json.loads(other("versions", run / "private/inner", "--json").stdout)["versions"]
    assert {(one["files"], one["bytes"]) for one in counted} == {(1, 4)}


def test_a_file_that_was_closed_and_then_saved_by_an_editor_stays_closed(run):
    save(run / "env", 0o644)
    kept = snapshot(run, "kept")
    ckptfs("snapshot", "create", run / "env", "alone")
    (run / "env").chmod(0o600)
    save(run / "env.new", 0o600)
    (run / "env.new").rename(run / "env")
    cut(run)
    assert not can_read(kept / "env") and not sees_secret(run)


def test_earlier_bytes_are_for_their_owner_unless_a_snapshot_of_theirs_has_them(run, own):
    for path in (run / "roots", own / "theirs", own / "roots"):
        save(path, 0o644)
    give_away(own / "theirs")
    number, in_own, in_run = cut(run.parent), snapshot(own, "kept"), snapshot(run, "kept")
    for path in (run / "roots", own / "theirs", own / "roots"):
        path.write_bytes(b"new")
    old = run.parent / f".ckptfs/versions/{number}"
    assert [can_read(path) for path in (old / "own/theirs", old / "run/roots")] == [True, False]
    assert [can_read(path) for path in (in_run / "roots", in_own / "roots")] == [True, False]


def test_each_undeletes_and_purges_only_their_own(run, own, other):
    plant(own, {"d/mine": noise(MIB), "d/hidden": noise(MIB, 1)})
    plant(run, {"file": noise(MIB, 2)})
    give_away(own / "d", own / "d/mine")
    number = cut(run.parent)
    shutil.rmtree(own / "d")
    (run / "file").unlink()
    listed = json.loads(other("trash", run.parent, "--json").stdout)["removed"]
    assert [(one["path"], one["files"]) for one in listed] == [("own/d", 1)]
    other("undelete", run / "file", "--to", own / "copy", refused="nothing of yours")
    other("purge", run / "file", refused="owner")
    assert "hidden" not in other("undelete", own / "d", refused="denied").stderr
    other("undelete", own / "d", "--partial")
    assert os.listdir(own / "d") == ["mine"]

    assert "other users" in other("purge", own / "d").stderr
    assert os.listdir(run.parent / f".ckptfs/versions/{number}/own/d") == ["hidden"]


def test_an_owner_gets_a_file_back_out_of_anothers_removed_directory(run, own, other):
    plant(own, {"shared/mine": noise(MIB), "shared/hidden": noise(MIB, 1)})
    give_away(own / "shared/mine")
    (own / "shared/mine").chmod(0o200)
    shutil.rmtree(own / "shared")
    listed = json.loads(other("trash", own, "--json").stdout)["removed"]
    assert [one["path"] for one in listed] == ["shared/mine"]
    other("undelete", own / "shared/mine")
    assert tree(own) == {"shared": None, "shared/mine": noise(MIB)}


def test_du_counts_what_the_caller_may_read(run, other):
    plant(run, {"open": noise(MIB), "closed": noise(MIB, 1), "private/hidden": noise(MIB, 2)})
    plant(run, {"gone": noise(MIB, 3)})
    (run / "closed").chmod(0o600)
    (run / "private").chmod(0o711)
    cut(run)
    (run / "gone").unlink()
    usage = json.loads(other("du", run, "--children", "--json").stdout)
    assert (usage["files"], usage["written_bytes"], usage["store"]) == (1, MIB, None)
    assert usage["history"]["stored_bytes"] < 1.1 * MIB
    assert [child["name"] for child in usage["children"]] == ["open"]
    assert "written" in other("du", run).stdout


WEIGHTS = safetensors.numpy.save({"weight": np.ones(5000)})


def give_away(*paths):
    for path in paths:
        os.chown(path, OTHER_USER, OTHER_GROUP)


def write_and_exit(path, data, code):
    """In another process, since healing spares whatever a living one has written."""
    script = f"import sys; open(sys.argv[1], 'wb').write(sys.stdin.buffer.read()); exit({code})"
    path.parent.mkdir(parents=True, exist_ok=True)
    done = subprocess.run([sys.executable, "-c", script, path], input=data, check=False)
    assert done.returncode == code


def test_verdicts_name_no_private_file(own, other):
    plant(own, {"checkpoint-1/private/hidden.safetensors": WEIGHTS[:-1]})
    (own / "checkpoint-1/private").chmod(0o700)
    give_away(own / "checkpoint-1")
    assert "hidden" in ckptfs("latest", own, code=4).stderr
    assert "hidden" not in other("latest", own, refused="no checkpoint", code=3).stderr
    assert json.loads(other("heal", own, "--json").stdout)["actions"] == []


def test_heal_brings_nothing_out_of_a_private_directory(own, other):
    saved = own / "checkpoint-1"
    for name in ("model", "private/secret"):
        write_and_exit(saved / f"{name}.safetensors", WEIGHTS, 0)
    (saved / "private").chmod(0o700)
    give_away(saved, saved / "model.safetensors")
    cut(own)
    shutil.rmtree(saved / "private")
    write_and_exit(saved / "model.safetensors", WEIGHTS[:-1], 0)
    assert "secret" not in other("heal", own, refused="denied").stderr
    assert os.listdir(saved) == ["model.safetensors"]

    ckptfs("heal", own)
    assert not can_read(saved / "private/secret.safetensors")


def test_a_policy_does_not_shorten_what_others_keep_below(own, other):
    def policy(directory):
        found = ckptfs_json("policy", directory)
        return found["keep_last"], found["keeps_nothing"], found["auto_heal"]

    plant(own, {"theirs/file": b"data", "mine/file": b"data"})
    give_away(own / "mine")
    snapshot(own, "kept")
    ckptfs("policy", own.parent, "--auto-heal", "off")
    other("policy", own, "--max-age", "0", "--keep-last", "9", "--auto-heal", "on", "--force")
    assert policy(own / "mine") == (9, True, True)
    assert policy(own / "theirs") == (9, False, False)
    ckptfs("prune", own)
    assert (numbers(own / "mine"), numbers(own / "theirs")) == ([], [1])

    other("policy", own, "--inherit", "--force")
    ckptfs("policy", own.parent, "--keep-last", "1")
    assert policy(own / "mine")[0] == 1


def test_auto_heal_is_no_way_to_remove_what_others_own(own, other):
    files = ["a/checkpoint-1/model", "b/checkpoint-1/theirs/model", "c/checkpoint-1/model"]
    for name in files:
        write_and_exit(own / f"{name.replace('-1', '-0')}.safetensors", WEIGHTS, 0)
        (own / name).parent.mkdir(parents=True)
        (own / f"{name}.safetensors").touch()
    give_away(own / "a", own / "b", own / "b/checkpoint-1", own / "c", *(own / "c").rglob("*"))
    ckptfs("policy", own.parent, "--auto-heal", "off")
    other("policy", own, "--auto-heal", "on")
    for name in files:
        write_and_exit(own / f"{name}.safetensors", WEIGHTS[:-1], 1)
    wait_until(lambda: os.listdir(own / "c") == ["checkpoint-0"], "auto-heal of the user's own")
    assert [(own / f"{name}.safetensors").exists() for name in files] == [True, True, False]


@pytest.mark.parametrize("is_private_from", ["the start", "later", "never"])
def test_du_tells_nothing_of_a_private_base(public, run, own, other, tmp_path, is_private_from):
    seed = run.stat().st_ino
    for state, path in (model(base=seed), run / "base"), (model(1, base=seed), own / "tuned"):
        put(tmp_path / "model", state)
        (tmp_path / "model").chmod(0o600 if is_private_from == "the start" else 0o644)
        owner = path.parent.stat()
        os.chown(tmp_path / "model", owner.st_uid, owner.st_gid)
        subprocess.run(["cp", "-p", tmp_path / "model", path], check=True)
        public.run("gc")
    if is_private_from == "later":
        run.chmod(0o700)
    usage = json.loads(other("du", own, "--children", "--json").stdout)
    assert (usage["saved_bytes"]["deltas"] > 0) == (is_private_from == "never")
    assert usage["stored_bytes"] == usage["children"][0]["live_bytes"]
    assert (usage["live"]["stored_bytes"] > usage["stored_bytes"]) == (is_private_from == "never")
    if is_private_from != "the start":
        assert ckptfs_json("du", own)["saved_bytes"]["deltas"] > 0


def test_stats_and_thinning_need_the_permissions_of_reading_and_removing(run, other):
    for step in 1, 2:
        put(run / f"step-{step}.safetensors", model())
        (run / f"step-{step}.safetensors").chmod(0o600)
    listed = json.loads(other("ls", run, "--stats", "--json").stdout)["checkpoints"]
    assert [one["norm"] for one in listed] == [None, None]
    other("thin", run, refused="permission denied")
    assert len(os.listdir(run)) == 2
