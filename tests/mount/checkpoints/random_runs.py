"""A training run with random saves, deaths and restarts, and what must hold all along.

The oracle knows what each save was to hold, and compares bytes. It demands nothing that no
filesystem could know:
- The first save, or one with fewer members than the last, looks just like one that was cut. It
  counts as complete only once its writers exit 0, or go on to its pointer or to their next save.
- A save may write a file twice. So after a smaller save, a job trains before it begins the next.
- Saves never grow, since a cut could then leave exactly the members that the last one had.
- A file with no framing that is closed half-written looks whole, so only signals cut those.
- A rank that has written nothing is invisible. So its death makes the others fail, and it does not
  go on alone after theirs.
"""

import json
import os
import random
import re
import subprocess
import time

from ..harness.cli import BINARY, ckptfs
from ..harness.waiting import DEADLINE
from . import random_jobs as jobs
from .random_layouts import Layout, is_framed, read

# Older kernels do not tell how a process ended, unless it was killed with a file open.
ENDS_ARE_KNOWN = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 15)


class Run:
    def __init__(self, path, seed, script):
        self.path = path
        self.script = script
        self.chance = random.Random(seed)
        self.layout = Layout.draw(self.chance)
        self.pauses = self.chance.choice([0, 0, 0, 1, 2])
        self.step = 0
        self.saves = []
        self.complete = []  # Oldest first, whether or not they are still there.
        self.protected = set()  # Those of them that the job has not touched since.
        self.unproven = None  # A finished save of this job that does not yet count as complete.
        self.live_files = {}  # What the living job has written and closed.
        script.append(f"layout: {self.layout}")

    def play(self, cleanup):
        chance = self.chance
        process_per_save = chance.random() < 0.35
        for number in range(chance.randint(3, 5)):
            if self.complete and self.layout.ranks > 2 and chance.random() < 0.15:
                self.layout.ranks -= 1
            count = 1 if process_per_save else chance.randint(1 if number else 2, 3)
            dies = chance.random() < (0.15 if process_per_save and not number else 0.7)
            job = cleanup.enter_context(jobs.Job(self.path, self.layout.ranks, self.script))
            for _ in range(count - dies):
                self.save(job)
            must_resume = self.save(job, dies=True) if dies else self.exit(job)
            self.unproven, self.live_files = None, {}
            if not self.restart(must_resume and bool(self.complete)):
                break

    def save(self, job, dies=False):
        """If the job dies, returns whether the filesystem can tell that it did."""
        layout, chance, run = self.layout, self.chance, self.path
        if self.complete and len(layout.stems) > 1 and chance.random() < 0.1:
            layout.stems.pop()
        if self.unproven and self.complete:
            time.sleep(2)
        self.step += layout.stride
        save = layout.save(self.step, len(self.saves) + 1)
        self.saves.append(save)
        self.script.append(f" {save.label}")
        phases = {
            "before": jobs.rotate(layout, run, save, "before"),
            "members": jobs.write_members(layout, save, chance),
            "closing": jobs.close(layout, run, save),
            "pointer": jobs.point(layout, run, save),
            "after": jobs.rotate(layout, run, save, "after"),
        }
        fatal = chance.choice([*phases, *["members"] * 5]) if dies else None
        for phase, operations in phases.items():
            operations = list(operations)
            if phase == fatal and not operations and phase in ("before", "closing"):
                fatal = {"before": "members", "closing": "pointer"}[phase]
            cut = chance.randint(0, len(operations)) if phase == fatal else len(operations)
            for operation in operations[:cut]:
                self.do(job, *operation)
            if phase == "pointer" and cut == len(operations):
                self.finish(save)
            if phase == fatal:
                return self.die(job, operations[cut:] if phase == "members" else [])
        self.look()
        return True

    def do(self, job, rank, name, path, *arguments):
        job.do(rank, name, path, *arguments)
        if name == "open" and self.unproven:
            self.prove(self.unproven)
        files = self.saves[-1].files
        if name in ("open", "unlink", "rename"):
            touched = {path, *arguments}
            self.protected = {save for save in self.protected if not touched & set(save.files)}
            self.live_files.pop(path, None)
        if name in ("close", "rename"):
            final = arguments[0] if arguments else path
            self.live_files |= {
                file: data for file, data in files.items() if f"{file}/".startswith(f"{final}/")
            }
        if self.pauses and self.chance.random() < 0.03:
            self.pauses -= 1
            seconds = self.chance.uniform(2, 3)
            self.script.append(f"  a pause of {seconds:.1f} s")
            time.sleep(seconds)
            self.look(heal=job.is_visible())
        elif self.chance.random() < 0.06:
            self.look(heal=self.chance.random() < 0.4 and job.is_visible())

    def finish(self, save):
        self.unproven = save
        if self.layout.pointer or (self.complete and self.complete[-1].size == save.size):
            self.prove(save)

    def prove(self, save):
        self.script.append(f"  ({save.label} now counts as complete)")
        self.unproven = None
        self.complete.append(save)
        if all(self.live_files.get(path) == data for path, data in save.files.items()):
            self.protected.add(save)

    def exit(self, job):
        for rank in list(job.living):
            job.end(rank, "exit")
        if self.unproven and (ENDS_ARE_KNOWN or not self.complete):
            self.prove(self.unproven)
        self.check_files(self.live_files, "a save whose writers exited 0")
        return True

    def die(self, job, remaining):
        """One rank dies. The others may first go on with their `remaining` operations."""
        chance, seen = self.chance, ENDS_ARE_KNOWN

        def end(rank, ways):
            nonlocal seen
            cut = job.open_files[rank]
            if not all(is_framed(path) or path.endswith(".tmp") for path in cut):
                ways = jobs.SIGNALS
            how = chance.choice(ways)
            job.end(rank, how)
            seen |= how in jobs.SIGNALS and bool(cut & set(self.saves[-1].files))

        victim = chance.choice(list(job.living))
        ways = [*jobs.SIGNALS, "exception"]
        end(victim, ways)
        if job.is_visible() and chance.random() < 0.6:
            for operation in remaining:
                if operation[0] != victim:
                    self.do(job, *operation)
            self.look(heal=chance.random() < 0.5)
            if victim in job.has_written and chance.random() < 0.3:
                ways = ["exit"] if not any(job.open_files[rank] for rank in job.living) else ways
        for rank in list(job.living):
            end(rank, ways)
        return seen

    def restart(self, must_resume):
        """Returns whether the run can go on."""
        for heal in [False, True] if self.chance.random() < 0.4 else [False]:
            if heal:
                self.heal()
            assert self.path.is_dir() or not self.complete, "the run's directory is gone"
            self.path.mkdir(exist_ok=True)
            found = self.layout.resume(self.path, self.saves)
            self.script.append(f"a restart finds {found.label if found else 'nothing whole'}")
            if must_resume:
                assert found, "the job cannot resume"
                newest = self.complete[-1]
                assert found.step >= newest.step, f"the job has lost {newest.label}"
            named = self.look()
            assert named or not must_resume, "latest names nothing"
        self.protected |= {save for save in self.complete if save.is_whole(self.path)}
        self.step = found.step if found else 0
        return found or all(save.step == self.layout.stride for save in self.saves)

    def heal(self):
        healed = json.loads(ckptfs("heal", self.path, "--json").stdout)
        actions = [f"{one['action']} {one['path']}" for one in healed["actions"]]
        self.script.append(f"  $ ckptfs heal: {', '.join(actions) or 'nothing'}")

    def look(self, heal=False):
        """Checks what must hold at any moment. Returns what `latest` names."""
        if heal:
            self.heal()
        for save in self.protected:
            self.check_files(save.files, f"the complete {save.label}")
        self.check_files(self.live_files, "a living job's save")
        command = [BINARY, "latest", self.path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
        assert done.returncode in (0, 3, 4), done.stderr
        named = done.returncode == 0 and os.path.relpath(done.stdout.strip(), self.path)
        self.script.append(f"  $ ckptfs latest: {named or f'exit {done.returncode}'}")
        if named and self.complete:
            whole = any(save.is_called(named) and save.is_whole(self.path) for save in self.saves)
            whole &= named != "." or len(self.layout.steps_in(self.path)) <= 1
            assert whole, "latest names a mix, or a half-written save"
        return named

    def check_files(self, files, what):
        changed = [path for path, data in files.items() if read(self.path / path) != data]
        assert not changed, f"{what} was changed: {changed}"
