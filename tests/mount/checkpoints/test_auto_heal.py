"""With default settings, a job that dies in a save finds the last whole one when it next looks."""

import os
import signal
import subprocess

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.waiting import wait_until
from . import formats as f
from .commands import heal, latest, states, tree, turn_off_auto_heal
from .layouts import LAYOUTS
from .replay import DIE, half_of, living_writer, mkdir, replay, write

TRAINER = LAYOUTS["trainer"]
PAIR = ("model.pt", "optimizer.pt")


def save(names, step, directory=""):
    made = {os.path.dirname(directory + name) for name in names} - {""}
    return [*map(mkdir, sorted(made)), *(write(directory + n, f.torch_zip(step)) for n in names)]


def visible(run):
    """What is left under a temporary name is no trainer's business."""
    return {
        path: what
        for path, what in tree(run).items()
        if not any(word in path for word in ("tmp", "_temp", "tfevents"))
    }


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_save_of_every_layout_is_undone_before_anyone_looks(run, layout):
    replay(run, layout.saves(9, 10))
    good = visible(run)
    *others, last = layout.saves(11)[: len(layout.save(layout.name_at(11)))]
    replay(run, [*others, *([half_of(last)] if last[0] == "write" else []), DIE])
    assert visible(run) == good


@pytest.mark.parametrize(
    "names",
    [
        PAIR,
        ("rank_0.pt", "rank_1.pt", "rank_2.pt"),
        ("generator.pt", "critic.pt"),
        ("last/actor/policy.pt", "last/critic/value.pt"),
    ],
    ids=lambda names: names[0],
)
@pytest.mark.parametrize("saves_before", [1, 2])
def test_a_kill_between_two_overwrites_leaves_no_mix(run, tmp_path, names, saves_before):
    finished = [one for step in range(saves_before) for one in save(names, step)]
    replay(tmp_path, finished)
    replay(run, [*finished, *save(names, 9)[:-1], DIE])
    assert tree(run) == tree(tmp_path)


@pytest.mark.parametrize("done", [0, 1, 2])
def test_what_a_rotation_deleted_comes_back(run, done):
    replay(run, save(PAIR, 1, "step-1/"))
    good = tree(run)
    replay(run, [("rmtree", "step-1"), *save(PAIR, 2, "step-2/")[:done], DIE])
    assert tree(run) == good


def test_a_closing_file_that_a_rotation_deleted_first_comes_back(run):
    names = ("model/model.pt", "optimizer/optimizer.pt")
    replay(run, [mkdir("100"), *save(names, 1, "100/"), write("100/DONE", b"")])
    good = tree(run)
    replay(run, [("unlink", "100/DONE"), ("rmtree", "100"), mkdir("200"), DIE])
    assert tree(run) == good


def test_a_save_that_has_made_only_its_first_subdirectory_is_undone(run):
    names = ("actor/actor.pt", "critic/critic.pt")
    finished = [mkdir("snap1"), *save(names, 1, "snap1/")]
    replay(run, [*finished, mkdir("snap2"), *save(names[:1], 2, "snap2/"), DIE])
    assert os.listdir(run) == ["snap1"]
    assert latest(run) == "snap1"


def test_a_smaller_save_stays_complete_once_its_job_has_gone_on(run):
    def files(epoch, *stems):
        return save([f"epoch{epoch}.{stem}" for stem in stems], epoch)

    staged = files(3, "model.pt.tmp")
    full = files(1, "model.pt", "optimizer.pt", "rng_state.pt")
    replay(run, [*full, *files(2, "model.pt", "optimizer.pt"), *staged, DIE])
    assert latest(run) == "epoch2.model.pt"
    replay(run, [*staged, DIE])
    heal(run)
    assert latest(run) == "epoch2.model.pt"


def test_a_pointer_follows_a_save_whose_predecessor_was_rotated_away(run):
    replay(run, [*save(["epoch_1.pth"], 1), write("last_checkpoint", b"/work/epoch_1.pth")])
    replay(run, [("unlink", "epoch_1.pth"), *save(["epoch_2.pth"], 2), DIE])
    assert sorted(os.listdir(run)) == ["epoch_2.pth", "last_checkpoint"]
    assert (run / "last_checkpoint").read_text() == "/work/epoch_2.pth"


def test_a_link_that_was_being_made_anew_comes_back(run):
    replay(run, [*save(["step-1.pt"], 1), ("symlink", "step-1.pt", "last.pt")])
    replay(run, [*save(["step-2.pt"], 2), ("unlink", "last.pt"), DIE])
    assert tree(run)["last.pt"] == "-> step-2.pt"


def test_it_waits_for_a_rank_that_has_not_begun(run):
    with living_writer(run, save(["rank_0.pt"], 1, "step-1/")):
        first = save(["rank_1.pt"], 1, "step-1/")
        replay(run, [*first, *save(["rank_1.pt"], 2, "step-2/"), DIE])
        assert states(run) == {"step-1": "complete", "step-2": "saving"}
        assert [one["action"] for one in heal(run)["actions"]] == ["left"]
    assert os.listdir(run) == ["step-1"]


def test_a_job_that_was_killed_before_this_one_began_has_no_part_in_its_save(run):
    replay(run, [*save(PAIR, 1, "step-1/"), *save(PAIR, 2, "step-2/"), DIE])
    replay(run, save(PAIR[:1], 3, "step-3/"))
    assert latest(run) == "step-3"


def test_runs_that_are_numbered_like_saves_are_not_judged_by_each_other(run):
    for job in ("48213", "48214"):
        (run / job).mkdir()
    replay(run, save(PAIR, 1, "48213/") + save(PAIR, 2, "48213/"))
    replay(run, [*save(PAIR[:1], 1, "48214/"), *save(PAIR[:1], 2, "48214/"), DIE])
    assert (run / "48214/model.pt").read_bytes() == f.torch_zip(2)


def test_a_failed_export_does_not_take_the_checkpoint_along(run):
    export = half_of(write("checkpoint-2/model-fp16.pt", f.torch_zip(2)))
    replay(run, [*TRAINER.saves(1, 2), export, DIE])
    assert latest(run) == "checkpoint-2"


@pytest.mark.parametrize("extra", ["model_fp16.pt", "predictions.pt"])
def test_a_whole_save_is_kept_though_the_last_had_an_extra(run, extra):
    steps = (1, 2, 3, 4) if "fp16" in extra else (3, 4)
    saves = [save([*PAIR, *[extra][: step == 3]], step, f"step-{step}/") for step in steps]
    replay(run, [*(one for operations in saves for one in operations), DIE])
    assert latest(run) == "step-4"


def test_features_are_no_saves_that_lack_their_captions(run):
    first = [*save(["img_1.pt"], 1), write("img_1.json", b"{}")]
    replay(run, [*first, *save(["img_2.pt"], 2), DIE])
    assert (run / "img_2.pt").exists()


def test_a_counter_that_is_written_first_goes_back(run):
    def counter(step):
        return write("state.json", f'{{"step": {step}}}'.encode())

    replay(run, [counter(1), *save(PAIR, 1), counter(2), *save(PAIR, 2), counter(3), DIE])
    assert (run / "state.json").read_text() == '{"step": 2}'


def test_a_run_that_its_rotation_emptied_comes_back_below_a_number(run):
    operations = [*save(["ckpt_1.pt"], 1, "job7/out/"), ("unlink", "job7/out/ckpt_1.pt")]
    replay(run, [*operations, DIE])
    assert os.listdir(run / "job7/out") == ["ckpt_1.pt"]


def test_what_a_user_has_put_back_stays(run):
    replay(run, [*save(PAIR, 1), *save(PAIR[:1], 2), DIE])
    ckptfs("heal", run, "--undo", *os.listdir(run.parent / ".ckptfs/healed"))
    replay(run.parent, [*save(["other.pt"], 1), DIE])
    assert (run / "model.pt").read_bytes() == f.torch_zip(2)


def test_what_rm_was_deleting_stays_deleted(run):
    replay(run, save(["step-1.pt"], 1))
    assert subprocess.run(["rm", run / "step-1.pt", run / "missing"]).returncode == 1
    assert os.listdir(run) == []


def test_each_act_is_logged_and_shown(mount):
    mount._crashed = True
    replay(mount.path, [*save(["last.pt"], 1), half_of(write("last.pt", f.torch_zip(2))), DIE])
    replay(mount.path, [*TRAINER.saves(1, 2)[:-1], DIE])
    acts = mount.status()["auto_heal"]["actions"]
    assert [(one["action"], one["path"]) for one in acts] == [
        ("put back", "/last.pt"),
        ("removed", "/checkpoint-2"),
    ]
    assert "removed /checkpoint-2" in ckptfs("status", mount.path).stdout
    log = (mount.store / "log").read_text()
    assert "put back /last.pt" in log
    assert "auto-heal removed /checkpoint-2: trainer_state.json is missing" in log


@pytest.mark.parametrize("how", [["--auto-heal", "off"], ["--strict-posix"], []])
def test_it_can_be_turned_off(new_mount, how):
    mount = new_mount()
    mount.mount(*how)
    if not how:
        turn_off_auto_heal(mount.path)
    replay(mount.path, [*TRAINER.saves(1, 2)[:-1], DIE])
    mount.remount()
    assert states(mount.path) == {"checkpoint-1": "complete", "checkpoint-2": "unfinished"}


def test_how_writers_ended_outlasts_the_daemon(new_mount):
    mount = new_mount()
    mount.mount("--auto-heal", "off")
    for name, end in ("exited", []), ("killed", [DIE]):
        (mount / name).mkdir()
        replay(mount / name, [*save(PAIR, 1, "step-1/"), *save(PAIR[:1], 2, "step-2/"), *end])
    wait_until(lambda: states(mount / "killed")["step-2"] == "unfinished", "the end to be seen")
    mount.sync()
    mount.kill()
    mount.remount()
    assert states(mount / "exited")["step-2"] == "complete"
    assert states(mount / "killed")["step-2"] == "unfinished"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_that_outlives_the_daemon_is_watched_again(mount, stop):
    operations = [*save(PAIR, 1, "step-1/"), *save(PAIR[:1], 2, "step-2/")]
    with living_writer(mount.path, operations):
        mount.sync()
        mount.kill() if stop == signal.SIGKILL else mount.signal(stop)
        mount.wait_for_exit()
        mount.mount()
        assert states(mount.path)["step-2"] == "saving"
    assert os.listdir(mount.path) == ["step-1"]


def test_a_save_that_a_power_cut_ended_is_undone_at_the_next_mount(mount_on_disk, disk):
    mount = mount_on_disk
    with living_writer(mount.path, [*save(PAIR, 1), *save(PAIR, 2), *save(PAIR[:1], 3)]):
        mount.sync()
        disk.cut_power()
        mount.kill()
    mount.umount()
    disk.reboot()
    mount.mount()
    assert [(mount / name).read_bytes() for name in PAIR] == [f.torch_zip(2)] * 2
    assert ckptfs_json("status", mount.path)["auto_heal"]["action_count"] == 1
