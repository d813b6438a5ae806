"""Random layouts, pauses, rotations and deaths, in a plain directory.

Once two saves have been taken in, each restart finds a whole checkpoint that is no older than
those, by CKPTFS_LATEST and by the job's own rule, in the same directory or in an empty one.

CKPTFS_SAVE_SEEDS is the number of runs, and CKPTFS_SEED the first seed.
"""

import contextlib
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

from ..checkpoints import random_jobs
from ..checkpoints.random_layouts import Layout, is_framed
from .jobs import Job

FIRST = int(os.environ.get("CKPTFS_SEED", 0))
COUNT = int(os.environ.get("CKPTFS_SAVE_SEEDS", 24))
AT_ONCE = 8  # They share their pauses.


class Run:
    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.layout = Layout.draw(self.chance)
        self.script = [f"seed {seed}: {self.layout}"]
        self.directory = folder / "0"
        self.saves, self.step, self.floor = [], 0, 0

    def play(self):
        chance = self.chance
        for number in range(3):
            if chance.random() < 0.6:
                self.directory = self.folder / str(number)
            self.script.append(f"a job starts in directory {self.directory.name}")
            with Job(self.folder / "store", self.directory, "--no-mount") as job:
                self.check(job)
                if number < 2:
                    self.train(job, sure_saves=0 if number else 2)

    def train(self, job, sure_saves):
        with random_jobs.Job(self.directory, self.layout.ranks, self.script) as ranks:
            for _ in range(sure_saves):
                save = self.save(ranks)
                job.wait_for(next(iter(save.ranks)), *filter(is_framed, save.ranks))
            # What was last taken in is durable once the next is.
            self.floor = self.floor or save.step - self.layout.stride
            for _ in range(self.chance.randint(0, 3)):
                save = self.save(ranks)
                self.pause(0.5)
            self.save(ranks, is_cut=True)
            self.pause(0.7)
        is_lost = self.chance.random() < 0.5
        self.script.append("the machine is lost" if is_lost else "the job fails")
        job.kill() if is_lost else job.end(1)

    def pause(self, likelihood):
        if self.chance.random() < likelihood:
            seconds = self.chance.uniform(0.2, 0.6)
            self.script.append(f"  a pause of {seconds:.2f} s")
            time.sleep(seconds)

    def save(self, ranks, is_cut=False):
        layout, run, chance = self.layout, self.directory, self.chance
        self.step += layout.stride
        save = layout.save(self.step, len(self.saves) + 1)
        self.saves.append(save)
        self.script.append(f" {save.label}")
        phases = [
            random_jobs.rotate(layout, run, save, "before"),
            random_jobs.write_members(layout, save, chance),
            random_jobs.close(layout, run, save),
            random_jobs.point(layout, run, save),
            random_jobs.rotate(layout, run, save, "after"),
        ]
        fatal = chance.choice([0, 1, 1, 1, 1, 2, 3, 4]) if is_cut else None
        for number, phase in enumerate(phases):
            operations = list(phase)
            cut = chance.randint(0, len(operations)) if number == fatal else None
            for operation in operations[:cut]:
                ranks.do(*operation)
                self.pause(0.03)
            if number == fatal:
                break
        return save

    def check(self, job):
        if not self.floor:
            return
        self.script.append(f"  CKPTFS_LATEST is {job.latest}")
        named = [save for save in self.saves if job.latest and save.is_called(job.latest)]
        assert any(save.is_whole(self.directory) for save in named), "latest is not whole"
        found = self.layout.resume(self.directory, self.saves)
        assert found, "the job's own rule finds nothing whole"
        assert found.step >= self.floor, "a save that was taken in is lost"
        self.step = self.floor = found.step


def failure_of(folder, seed):
    run = Run(folder / str(seed), seed)
    try:
        run.play()
    except AssertionError as error:
        names = sorted(str(one.relative_to(run.directory)) for one in run.directory.rglob("*"))
        log = []
        with contextlib.suppress(OSError):
            log = (run.folder / "store/log").read_text().splitlines()
        return "\n".join([*run.script, f"left: {' '.join(names)}", *log, f"seed {seed}: {error}"])
    return None


def test_a_restart_finds_a_whole_checkpoint(tmp_path):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        outcomes = pool.map(lambda seed: failure_of(tmp_path, seed), range(FIRST, FIRST + COUNT))
        failures = list(filter(None, outcomes))
    print(*failures, sep="\n\n")
    assert [failure.splitlines()[-1] for failure in failures] == []
