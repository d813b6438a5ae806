"""Copying checkpoint directories, and checking that they came back."""

import shutil
from pathlib import Path

from tools.bench.corpus.workloads import files_of
from tools.bench.harness.targets import MIB


def copy_save(save: Path, parent: Path) -> None:
    (parent / save.name).mkdir()
    for path in files_of(save):
        with path.open("rb") as original, (parent / save.name / path.name).open("wb") as copy:
            shutil.copyfileobj(original, copy, 8 * MIB)


def same_bytes(first: Path, second: Path) -> bool:
    with first.open("rb") as one, second.open("rb") as other:
        while block := one.read(MIB):
            if block != other.read(MIB):
                return False
        return not other.read(1)


def verify_save(save: Path, parent: Path) -> None:
    for path in files_of(save):
        if not same_bytes(path, parent / save.name / path.name):
            raise SystemExit(f"{path} did not come back as it was written")
