import os
import signal
import subprocess

import numpy as np
import pytest
import safetensors.numpy

from ..harness import machine
from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.files import MIB, noise
from ..harness.waiting import wait_until
from .jobs import files_in, files_of, states, step, stored_files, write


def facts_of(directory):
    def facts(path):
        status = path.lstat()
        return status.st_mode, status.st_mtime_ns, path.is_dir() or status.st_nlink

    return {path.relative_to(directory): facts(path) for path in [directory, *directory.rglob("*")]}


def test_times_modes_and_links_come_along(store, out, tmp_path):
    write(out, 1, *step(1), "deep/er/notes.txt")
    (out / "empty").mkdir(0o700)
    (out / "nothing").touch(0o444)
    (out / "latest").symlink_to("step-1")
    (out / "dangling").symlink_to("/no/where")
    os.link(out / step(1)[0], out / "best.pt")
    with (out / "sparse").open("wb") as file:
        file.seek(64 * MIB)
        file.write(b"end")
    for number, path in enumerate([*out.rglob("*"), out]):
        os.utime(path, ns=(0, 10**18 + number), follow_symlinks=False)
    assert ckptfs_json("import", store, out, "/runs/7/")["files"] == 6
    ckptfs("export", store, "runs/7", tmp_path / "back")
    assert facts_of(tmp_path / "back") == facts_of(out)
    assert files_in(tmp_path / "back") == files_in(out)
    assert ckptfs_json("du", store)["saved_bytes"]["holes"] >= 63 * MIB
    again = ckptfs_json("import", store, out, "runs/7")
    assert (again["files"], again["skipped_files"]) == (0, 6)


@pytest.mark.parametrize("by", ["import", "run"])
def test_old_checkpoints_become_deltas(start, store, out, by):
    weights = np.random.default_rng(0).standard_normal(MIB, np.float32)
    job = start() if by == "run" else out.mkdir()
    for number in 3, 1, 2:
        changed = weights.view(np.uint32) ^ np.uint32(number)
        safetensors.numpy.save_file(
            {"w": changed.view(np.float32)}, out / f"step-{number}.safetensors"
        )
        os.utime(out / f"step-{number}.safetensors", (0, 10**9 + number * 10**4))
    if job:
        job.wait_for(*os.listdir(out))
        usage = f"du --summarize --bytes {store}/packs 2>/dev/null"
        wait_until(lambda: int(subprocess.getoutput(usage).split()[0]) < 5 * MIB, "deltas")
        job.end()
    else:
        ckptfs("import", store, out, "/")
    assert ckptfs_json("du", store)["store"]["pack_bytes"] < 5 * MIB
    assert stored_files(store) == files_in(out)


def test_no_checkpoint_is_healed_away(store, out, new_mount):
    write(out, 1, *step(1), step(2)[0], *step(3), "step-4.tmp/model.pt")
    (out / step(3)[1]).write_bytes(files_of(1, *step(3))[step(3)[1]][:3000])
    ckptfs("import", store, out, "run")
    assert ckptfs("latest", store, "run").stdout == "run/step-1\n"
    machine.need_fuse()
    mount = new_mount()
    mount.mount()
    ckptfs("heal", mount.path)
    assert files_in(mount / "run") == files_in(out)


def test_an_import_that_is_cut_off_goes_on(store, out):
    for number in range(1, 9):
        write(out, number, *step(number))
        (out / f"step-{number}/extra.bin").write_bytes(noise(12 * MIB, number))
    with subprocess.Popen([BINARY, "import", store, out, "/"]) as first:
        wait_until(lambda: len(list(store.glob("packs/*"))) > 2, "some saves to be stored")
        first.send_signal(signal.SIGKILL)
    assert ckptfs_json("import", store, out, "/")["skipped_files"] > 0
    assert stored_files(store) == files_in(out)
    assert set(states(store).values()) == {"complete"}


def test_nothing_is_replaced_and_no_saves_are_mixed(store, out, tmp_path):
    write(tmp_path / "first", "first", step(1)[0], "config.json")
    (tmp_path / "first/train.log").write_text("1\n")
    ckptfs("import", store, tmp_path / "first", "/")
    write(out, "second", *step(1), *step(2), "config.json")
    (out / "train.log").write_text("1\n2\n")
    result = ckptfs_json("import", store, out, "/", code=1)
    assert {one["path"] for one in result["conflicts"]} == {step(1)[0], "config.json"}
    assert [one["path"] for one in result["withheld"]] == [step(1)[1]]
    added = files_of("second", *step(2)) | {"train.log": b"1\n2\n"}
    assert stored_files(store) == files_in(tmp_path / "first") | added


def test_a_save_with_no_number_gets_no_closing_file_of_another(store, out):
    write(out, "first", "last/model.pt")
    ckptfs("import", store, out, "/")
    write(out, "second", "last/model.pt", "last/trainer_state.json")
    ckptfs("import", store, out, "/", code=1)
    assert stored_files(store) == files_of("first", "last/model.pt")


def test_one_file(store, out):
    write(out, 1, "model.pt")
    for path in "base/", "other.pt", "/":
        ckptfs("import", store, out / "model.pt", path)
    assert stored_files(store).keys() == {"base/model.pt", "other.pt", "model.pt"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["store", "missing", "run"], "No such file"),
        (["store", "out", "../run"], "not a path"),
        (["store", "out", "run/.ckptfs/x"], "not a path"),
        (["out/store", "out", "run"], "one inside the other"),
    ],
)
def test_mistakes_make_nothing(tmp_path, out, words, message):
    out.mkdir()
    assert message in ckptfs("import", *words, code=1, cwd=tmp_path).stderr
    assert not list(tmp_path.rglob("format.json"))
