"""The Hugging Face Trainer on one machine, and its evaluator on a follower."""

import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..harness.cli import BINARY
from ..harness.jobs import run_job
from ..harness.mount import forget_history
from ..harness.waiting import wait_until

JOBS = Path(__file__).parent.parent / "frameworks/jobs"
SAVES = 50


def test_it_loads_every_checkpoint_through_deltas_collection_and_outages(
    mount, follow, proxy, line, tmp_path, cleanup
):
    saved, loaded = tmp_path / "saved", tmp_path / "loaded"
    saved.touch()
    follower = follow()
    evaluator = shlex.join([sys.executable, str(JOBS / "evaluator.py")])
    command = [BINARY, "wait", follower / "run", "--all", "--exec", evaluator]
    with loaded.open("w") as stdout:
        waiter = cleanup.enter_context(subprocess.Popen(command, stdout=stdout))
    cleanup.callback(waiter.terminate)

    def lines(path):
        return path.read_text().splitlines()

    def collect_until(count):
        def collect():
            forget_history(mount)
            mount.run("gc")
            return len(lines(saved)) >= count or training.done()

        wait_until(lambda: len(lines(saved)) or training.done(), "the first save")
        wait_until(collect, "the trainer")

    with ThreadPoolExecutor() as pool:
        script = JOBS / "hf_followed_trainer.py"
        training = pool.submit(run_job, script, mount / "run", SAVES, scratch=tmp_path)
        for cut_off, first in (line, 10), (proxy, 30):
            collect_until(first)
            cut_off.go_down()
            collect_until(first + 8)
            cut_off.behave()
        collect_until(SAVES)
        training.result()
    wait_until(lambda: len(lines(loaded)) >= SAVES // 2, "the evaluator")
    wait_until(lambda: lines(loaded)[-1] == lines(saved)[-1], "the evaluator's end")
    assert lines(loaded) == lines(saved)
    assert len(lines(saved)) == SAVES
    assert mount.status()["delta_saved_bytes"] > 0
    assert mount.run("du")["store"]["kept_freed"]["packs"] > SAVES
    assert follower.status()["errors"] == []
