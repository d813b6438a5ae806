"""A rank whose end was not seen may have died before it began its part of a save."""

import pytest

from .commands import changes, heal, latest, states
from .formats import torch_zip
from .random_jobs import Job
from .random_runs import ENDS_ARE_KNOWN


def save(job, directory, ranks):
    for rank in ranks:
        path = str(directory / f"rank{rank}.pt")
        job.do(rank, "mkdir", str(directory))
        job.do(rank, "open", path)
        job.do(rank, "write", path, torch_zip(1))
        job.do(rank, "close", path)


@pytest.mark.parametrize("seen", [False, True])
def test_a_save_without_a_rank_is_complete_only_if_that_was_seen_to_exit(new_mount, tmp_path, seen):
    if seen and not ENDS_ARE_KNOWN:
        pytest.skip("before Linux 6.15, most ends are lost")
    mount = new_mount()
    mount.mount()
    run = mount / "run"
    with Job(tmp_path, 3, []) as job:
        save(job, run / "step-1", [0, 1, 2])
        if seen:
            job.end(2, "exit")
        else:
            mount.umount()  # So that the end is lost on any kernel.
            job.end(2, "SIGTERM")
            mount.mount()
        save(job, run / "step-2", [0, 1])
        job.end(0, "exit")
        job.end(1, "exit")
    assert states(run) == {"step-1": "complete", "step-2": "complete" if seen else "doubtful"}
    assert latest(run) == ("step-2" if seen else "step-1")
    assert changes(heal(run)) == []
