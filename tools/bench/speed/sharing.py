"""A store on PostgreSQL: what its mounts ask of the database, and how fast one of them saves."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools.bench.harness.bucket_targets import Bucket, running_bucket
from tools.bench.harness.targets import MIB, Mount, Setup, files_below, fresh_folder
from tools.bench.report.tables import compare, print_table, seconds
from tools.bench.speed.buckets import copy_in_parallel
from tools.servers.postgres_server import PASSWORD, Postgres, running_postgres

MOUNTS = (1, 2, 4, 8)
BUFFER_MIB = 256
SMALL_FILES = 100  # From each mount.
SMALL_BYTES = 16 << 10
GIB = 1024 * MIB


@contextmanager
def mounted(
    setup: Setup, bucket: Bucket, postgres: Postgres, count: int, buffer_mib: int
) -> Iterator[list[Mount]]:
    with ExitStack() as stack:
        prefix = stack.enter_context(bucket.prefix())
        postgres.sql("CREATE SCHEMA bench")
        stack.callback(postgres.sql, "SET client_min_messages = error; DROP SCHEMA bench CASCADE")
        mounts = []
        for _ in range(count):
            folder = stack.enter_context(fresh_folder(setup)).path
            (folder / "mnt").mkdir()
            options = ["--meta", postgres.url("bench"), "--blobs", f"s3://{prefix}"]
            command = [str(setup.program), "init", str(folder / "store"), *options]
            subprocess.run(command, check=True, capture_output=True)
            mounts.append(Mount(setup.program, folder / "store", folder / "mnt", buffer_mib, True))
            stack.callback(mounts[-1].run, "umount", mounts[-1].path)
        yield mounts


def write_large(path: Path, rank: int) -> None:
    block = bytearray(os.urandom(32 * MIB))
    with (path / f"large-rank{rank}").open("wb", buffering=0) as file:
        for number in range(GIB // len(block)):
            for start in range(0, len(block), 128 << 10):  # So that no two chunks are the same.
                block[start : start + 4] = number.to_bytes(4)
            file.write(block)


def write_small(path: Path, rank: int) -> None:
    for number in range(SMALL_FILES):
        (path / f"small-rank{rank}-{number}").write_bytes(os.urandom(SMALL_BYTES))


def database_cpu_seconds(postgres: Postgres) -> float:
    master = (postgres.folder / "data/postmaster.pid").read_text().split()[0]
    children = Path(f"/proc/{master}/task/{master}/children").read_text().split()
    ticks = 0
    for process in [master, *children]:
        try:
            fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return database_cpu_seconds(postgres)  # Its time has just gone to the master's.
        ticks += sum(map(int, fields[11:15]))  # With those of the children that have ended.
    return ticks / os.sysconf("SC_CLK_TCK")


def cost_of(
    postgres: Postgres, mounts: list[Mount], write: Callable[[Path, int], None], files: int
) -> list[str]:
    """For each file, with all that the mounts do in the background meanwhile."""

    def counts() -> list[float]:
        asked = [mount.ask("status", mount.path)["database"] for mount in mounts]
        totals = [sum(it[name] for it in asked) for name in ("transactions", "conflicts", "reads")]
        log_bytes = int(postgres.sql("SELECT pg_current_wal_lsn() - '0/0'"))
        return [*totals, 1000 * database_cpu_seconds(postgres), log_bytes / 1024]

    before, start = counts(), time.perf_counter()
    with ThreadPoolExecutor(len(mounts)) as threads:
        list(threads.map(write, (mount.path for mount in mounts), range(len(mounts))))
    took, total = time.perf_counter() - start, files * len(mounts)
    each = [(now - then) / total for now, then in zip(counts(), before, strict=True)]
    return [str(len(mounts)), *(f"{figure:.1f}" for figure in each), f"{total / took:.2f}"]


def time_saves(setup: Setup, bucket: Bucket, postgres: Postgres) -> list[list[str]]:
    source = setup.corpus.saves("pretrain")[0].parent
    largest = max(files_below(source), key=lambda path: path.stat().st_size)
    whole, single = [], []
    for _ in range(setup.rounds):
        for path in files_below(source):
            path.read_bytes()
        with bucket.prefix() as prefix:
            plain = seconds(bucket.copy, source, f":s3:{prefix}")
            plain_single = seconds(bucket.copy, largest, f":s3:{prefix}/single")
        with mounted(setup, bucket, postgres, 1, setup.buffer_mib) as (mount,):
            whole.append((plain, seconds(copy_in_parallel, source, mount.path)))
        with mounted(setup, bucket, postgres, 1, setup.buffer_mib) as (mount,):
            single.append((plain_single, seconds(shutil.copy, largest, mount.path)))
    return [compare("all files, by 8 threads", whole), compare("the largest file", single)]


def run(setup: Setup) -> None:
    with running_bucket(setup) as bucket, running_postgres() as postgres:
        os.environ["PGPASSWORD"] = PASSWORD
        print_table(
            f"A durable save over a plain copy, in seconds, as medians of {setup.rounds} pairs",
            ["work", "baseline", "seconds", "ratio", "range of ratios"],
            time_saves(setup, bucket, postgres),
        )
        large, small = [], []
        for count in MOUNTS:
            with mounted(setup, bucket, postgres, count, BUFFER_MIB) as mounts:
                large.append(cost_of(postgres, mounts, write_large, 1))
                small.append(cost_of(postgres, mounts, write_small, SMALL_FILES))
        costs = ["transactions", "conflicts", "reads", "server's CPU ms", "KiB of WAL"]
        for title, rows in (("1 GiB", large), (f"{SMALL_BYTES >> 10} KiB", small)):
            heading = f"For each file of {title}, as all mounts write to one directory"
            print_table(heading, ["mounts", *costs, "files a second"], rows)
