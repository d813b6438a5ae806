"""The workloads: folders of checkpoint directories, each made when it is first needed."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

REFERENCE = ("pretrain", "finetune", "frozen", "embedding")
WORKLOADS = (*REFERENCE, "distilgpt2-full", "distilgpt2-lora")
# Keeps the frameworks off the network, but for the model's download.
NO_REPORTING = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "NO_GCE_CHECK": "true"}


def step_of(save: Path) -> int:
    return int(save.name.removeprefix("checkpoint-"))


def saves_in(folder: Path) -> list[Path]:
    """The checkpoint directories, oldest first."""
    return sorted(folder.glob("checkpoint-*"), key=step_of)


def files_of(save: Path) -> list[Path]:
    """In the order that they were written, so that a copy also ends with the closing file."""
    return sorted(save.iterdir(), key=lambda path: (path.stat().st_mtime_ns, path.name))


def bytes_of(saves: list[Path]) -> int:
    return sum(path.stat().st_size for save in saves for path in files_of(save))


@dataclass(frozen=True)
class Corpus:
    """Besides WORKLOADS, it has NAME-torch, -dcp, -tensorflow and -ninth of a reference one,
    and pretrain-twenty and finetune-twenty, of 20 saves."""

    folder: Path
    tensorflow_python: Path

    def saves(self, workload: str) -> list[Path]:
        if not (self.folder / workload).is_dir():
            self.make(workload)
        return saves_in(self.folder / workload)

    def sweep(self, dtype: str) -> list[Path]:
        """The folders of a pretrained model, and then of its fine-tunes."""
        if not (self.folder / "sweep").is_dir():
            self.run_maker("sweep", "make_sweep.py").rename(self.folder / "sweep")
        return sorted((self.folder / "sweep" / dtype).iterdir())

    def make(self, workload: str) -> None:
        if workload in REFERENCE:
            made = self.run_maker(workload, "make_corpus.py")
            for name in REFERENCE:
                if not (self.folder / name).is_dir():
                    (made / name).rename(self.folder / name)
            shutil.rmtree(made)
            return
        source, variant = workload.split("-")
        if variant == "twenty":
            made = self.run_maker(workload, "make_corpus.py", "--saves", "20", "--first-two")
            for path in made.iterdir():
                path.rename(self.folder / f"{path.name}-twenty")
            made.rmdir()
            return
        if source == "distilgpt2":
            made = self.run_maker(workload, "make_distilgpt2.py", variant)
        elif variant == "ninth":
            made = self.run_maker(workload, "make_ninth.py", self.saves(source)[-1])
        else:
            made = self.run_maker(workload, "make_resaved.py", variant, *self.saves(source))
        made.rename(self.folder / workload)

    def run_maker(self, workload: str, script: str, *arguments: str | Path) -> Path:
        """Under a temporary name, so that an interrupted run leaves no partial workload."""
        out = self.folder / f"{workload}.new"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        print(f"Making {workload} in {self.folder}", file=sys.stderr, flush=True)
        python = self.tensorflow_python if workload.endswith("-tensorflow") else sys.executable
        subprocess.run(
            [python, Path(__file__).with_name(script), *arguments, out],
            env=os.environ | NO_REPORTING,
            stdout=sys.stderr,
            check=True,
        )
        return out
