"""Each rank on a machine of its own, and resumed on the other's."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ..harness.cli import ckptfs
from ..harness.jobs import python_of, run_job

JOBS = Path(__file__).with_name("jobs")


def run_ranks(script, mounts, step, tmp_path, python=sys.executable):
    """Each has its mount under the same path. Returns what they print."""
    run = tmp_path / "run"
    run.mkdir(exist_ok=True)

    def run_rank(rank):
        scratch = tmp_path / f"scratch-{step}-{rank}"
        scratch.mkdir()
        bind = ["sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', mounts[rank].path, run]
        return run_job(
            JOBS / script,
            *(rank, run, step, *(mount.host.address for mount in mounts)),
            scratch=scratch,
            python=python,
            env={"GLOO_SOCKET_IFNAME": "net"},
            launcher=(*mounts[rank].launcher, "unshare", "--mount", *bind),
        )

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(run_rank, range(2)))


def assert_both_wrote_and_all_is_sound(mounts, latest):
    for mount in mounts:
        assert mount.status()["ingested_bytes"] > 7_000_000
        assert ckptfs("latest", mount.path).stdout.strip() == str(mount / latest)
        assert mount.run("check", "--read-data")["ok"]


def test_torch_dcp(s3_cluster, tmp_path):
    mounts = [s3_cluster.join(), s3_cluster.join()]
    assert run_ranks("dcp_rank.py", mounts, 1, tmp_path) == ["", ""]
    assert run_ranks("dcp_rank.py", mounts[::-1], 2, tmp_path) == ["resumed\n"] * 2
    assert_both_wrote_and_all_is_sound(mounts, "step-2")


@pytest.mark.slow
def test_tensorflows_sharded_saver(s3_cluster, tmp_path):
    python = python_of("tensorflow")
    mounts = [s3_cluster.join(), s3_cluster.join()]
    assert run_ranks("tensorflow_rank.py", mounts, 1, tmp_path, python) == ["", ""]
    assert run_ranks("tensorflow_rank.py", mounts[::-1], 2, tmp_path, python) == ["resumed\n", ""]
    assert len(list(mounts[0].path.glob("ckpt-2.data-0000?-of-00002"))) == 2
    assert_both_wrote_and_all_is_sound(mounts, "ckpt-2")
