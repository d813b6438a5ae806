"""One `ckptfs run` line carries the Hugging Face Trainer from each lost machine to an empty one.

CKPTFS_ROUNDS sets how many machines are stopped, and CKPTFS_SEED picks other moments. With -s,
pytest shows a line for each round.
"""

import json
import os
import queue
import random
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.jobs import run_job
from ..harness.waiting import DEADLINE

TRAINER = Path(__file__).parent.parent / "frameworks/jobs/hf_preempted_trainer.py"
ROUNDS = int(os.environ.get("CKPTFS_ROUNDS", 2))
SEED = os.environ.get("CKPTFS_SEED", "0")
STEP_SECONDS = 0.15
NOT_STARTED = 125
TERMINATED = 128 + signal.SIGTERM

LOST, SIGTERM, SIGTERM_AND_SAVE = "lost", "SIGTERM", "SIGTERM and one more save"
STARTING, TRAINING, SAVING = "in start-up", "in training", "in a save"
# Rounds are dealt from this, so that a long run has every kind.
DECK = [
    *((LOST, moment) for moment in [STARTING] * 2 + [TRAINING] * 2 + [SAVING] * 3),
    *((SIGTERM, moment) for moment in [STARTING, TRAINING] + [SAVING] * 3),
    *((SIGTERM_AND_SAVE, moment) for moment in [TRAINING, SAVING]),
]


@dataclass(frozen=True)
class Round:
    ending: str
    moment: str
    awaits_upload: bool  # The moment comes after a save has reached the bucket by itself.
    saves: int  # And after so many saves.
    fraction: float  # How far into the start-up, the save, or the time between two saves.


def plan(chance):
    """The first two rounds are of the kinds that a short run must not lack."""
    rounds = [
        Round(LOST, SAVING, True, 1, chance.random()),
        Round(SIGTERM, SAVING, False, 1, chance.random()),
    ]
    while len(rounds) < ROUNDS:
        for ending, moment in chance.sample(DECK, len(DECK)):
            awaits = ending == LOST and moment != STARTING and chance.random() < 0.5
            rounds.append(Round(ending, moment, awaits, chance.randrange(5), chance.random()))
    return rounds[:ROUNDS]


def events_in(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith('{"event"')]


class Job:
    """What the trainer on one machine has reported."""

    def __init__(self, machine):
        self.machine = machine
        self.events = []

    def all(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def read(self, timeout):
        line = self.machine.lines.get(timeout=timeout)
        assert line is not None, f"the job ended by itself, with {self.machine.wait()}"
        self.events += events_in(line)

    def wait_for_next(self, kind):
        try:
            while True:
                self.read(timeout=0)
        except queue.Empty:
            count = len(self.all(kind))
        while len(self.all(kind)) == count:
            self.read(3 * DEADLINE)

    def wait_for_training(self):
        while not self.events:
            self.read(3 * DEADLINE)

    def read_to_the_end(self):
        self.events += events_in(self.machine.output())

    def last_save_seconds(self):
        """A guess, before the first."""
        pairs = list(zip(self.all("saving"), self.all("saved"), strict=False))
        return pairs[-1][1]["time"] - pairs[-1][0]["time"] if pairs else 0.03

    def was_cut_in_a_save(self):
        return len(self.all("saving")) > len(self.all("saved"))


class Run:
    """The training run as a whole, and what it may no longer lose."""

    def __init__(self, machines, url, fuse):
        self.machines, self.url, self.fuse = machines, url, fuse
        self.jobs = []
        self.safe_step = 0

    def boot(self, **variables):
        line = ["ckptfs", "run", self.url, "./out", "--", "python", "train.py", "./out"]
        return self.machines.boot(line, trainer=TRAINER.read_text(), fuse=self.fuse, **variables)

    def steps(self, kind):
        return [event["step"] for job in self.jobs for event in job.all(kind)]

    def uploaded_step(self):
        latest = ckptfs("latest", self.url, "/", code={0, 3, 4}).stdout
        return int(latest.rpartition("checkpoint-")[2] or 0)

    def wait_for_an_upload(self, job):
        deadline = time.monotonic() + DEADLINE
        while (step := self.uploaded_step()) <= job.events[0]["step"]:
            assert time.monotonic() < deadline, "no save reaches the bucket while the job runs"
            job.wait_for_next("saved")
        return step

    def wait_for_the_moment(self, job, round_):
        """Returns a step that the bucket is known to have."""
        job.machine.wait_for_ckptfs()
        if round_.moment == STARTING:
            time.sleep(12 * round_.fraction**2)  # More happens in the first second than later.
            return 0
        job.wait_for_training()
        uploaded = self.wait_for_an_upload(job) if round_.awaits_upload else 0
        while len(job.all("saved")) < round_.saves:
            job.wait_for_next("saved")
        if round_.moment == SAVING:
            job.wait_for_next("saving")
            time.sleep(round_.fraction * job.last_save_seconds())
        else:
            time.sleep(round_.fraction * 4 * STEP_SECONDS)
        return uploaded

    def check_the_start(self, job):
        for began in job.all("began"):
            assert began["step"] >= self.safe_step, "it went back, or lost a finished save"
            assert began["step"] in [0, *self.steps("saving")]
            assert began["mounted"] == self.fuse
            assert job.machine.errors().count("without a mount") == (0 if self.fuse else 1)
            self.safe_step = began["step"]
        self.jobs.append(job)

    def play(self, round_):
        saves_first = round_.ending == SIGTERM_AND_SAVE
        wishes = {"STEP_SECONDS": str(STEP_SECONDS), "SAVE_ON_SIGTERM": "yes" * saves_first}
        with self.boot(**wishes) as machine:
            job = Job(machine)
            uploaded = self.wait_for_the_moment(job, round_)
            assert machine.is_up()
            if round_.ending == LOST:
                machine.lose()
            else:
                machine.signal_all(signal.SIGTERM)
            code = machine.wait()
            job.read_to_the_end()
            self.check_the_start(job)
            self.safe_step = max(self.safe_step, uploaded)
            if round_.ending != LOST:
                if round_.moment == STARTING:
                    assert code in (NOT_STARTED, TERMINATED) or (code == 0 and job.all("saved"))
                else:
                    assert code == (0 if saves_first else TERMINATED)
                self.safe_step = max([self.safe_step, *(it["step"] for it in job.all("saved"))])
        return job


def describe(job):
    if not job.events:
        return "training had not begun"
    saved = [event["step"] for event in job.all("saved")]
    cut = ", and a save was cut" if job.was_cut_in_a_save() else ""
    return f"began at step {job.events[0]['step']}, saved {saved}{cut}"


@pytest.mark.parametrize("fuse", [True, False], ids=["mount", "no-fuse"])
def test_the_same_line_resumes_on_each_empty_machine(machines, bucket, tmp_path, fuse):
    run = Run(machines, bucket.url, fuse)
    for number, round_ in enumerate(plan(random.Random(f"{SEED} {fuse}")), 1):
        start = time.monotonic()
        job = run.play(round_)
        took = f"{time.monotonic() - start:.0f} s"
        print(f"round {number}, {took}: {round_.ending} {round_.moment}; {describe(job)}")

    last_step = max(run.steps("trained")) + 6
    wishes = {"LAST_STEP": str(last_step)}
    (tmp_path / "unstopped").mkdir()
    with run.boot(**wishes) as machine:
        alone = wishes | {"CKPTFS_LATEST": ""}
        unstopped = events_in(run_job(TRAINER, "unstopped", scratch=tmp_path, env=alone))
        assert machine.wait() == 0
        job = Job(machine)
        job.read_to_the_end()
        run.check_the_start(job)
    assert job.events[0]["step"] > 0

    final = f"checkpoint-{last_step}"
    digests = {event["step"]: event["digest"] for event in unstopped if "digest" in event}
    files = sorted(os.listdir(tmp_path / "unstopped" / final))
    for job in run.jobs:
        for event in job.all("began") + job.all("trained"):
            assert event["digest"] == digests[event["step"]], event
        for began in job.all("began"):
            assert began["files"] == (files if began["step"] else [])

    assert run.uploaded_step() == last_step
    ckptfs("export", bucket.url, final, tmp_path / "final")
    ours, theirs = tmp_path / "final", tmp_path / "unstopped" / final
    assert sorted(os.listdir(ours)) == files
    same = (ours / "model.safetensors").read_bytes() == (theirs / "model.safetensors").read_bytes()
    assert same, "the final weights differ"
    assert ckptfs_json("check", bucket.url, "--read-data")["ok"]
    cut = sum(job.was_cut_in_a_save() for job in run.jobs)
    print(f"{ROUNDS} rounds, {cut} cut saves, and the same weights at step {last_step}")
