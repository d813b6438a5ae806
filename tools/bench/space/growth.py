"""What one workload costs in a fresh store."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from tools.bench.corpus.workloads import bytes_of
from tools.bench.harness.copying import copy_save, verify_save
from tools.bench.harness.targets import Setup, fresh_mount

BUFFER_MIB = 256


class Mode(Enum):
    NO_DELTAS = auto()
    GC_AT_END = auto()
    GC_AFTER_EACH = auto()


@dataclass(frozen=True)
class Growth:
    written: int
    stored: int
    saved: dict[str, int]
    disk_writes: int

    @property
    def share(self) -> float:
        return self.stored / self.written


@cache  # Several tables show the same measurement.
def measure(setup: Setup, workload: str, mode: Mode) -> Growth:
    saves = setup.corpus.saves(workload)
    with fresh_mount(setup, BUFFER_MIB, deltas=mode is not Mode.NO_DELTAS) as mount:
        empty = mount.store_bytes()
        mounting_writes = mount.disk_writes()
        for save in saves:
            copy_save(save, mount.path)
            if mode is Mode.GC_AFTER_EACH or save == saves[-1]:
                mount.collect()
        disk_writes = mount.disk_writes() - mounting_writes
        saved = mount.ask("du", mount.path)["saved_bytes"]
        stored = mount.store_bytes() - empty
        for save in saves:
            verify_save(save, mount.path)
    return Growth(bytes_of(saves), stored, saved, disk_writes)
