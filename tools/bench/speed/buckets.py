"""A store with a bucket, beside a local one, a plain parallel copy and rclone's mount."""

import json
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from tools.bench.corpus.workloads import REFERENCE, bytes_of, files_of
from tools.bench.harness.bucket_targets import Bucket, running_bucket
from tools.bench.harness.targets import Folder, Setup, files_below, fresh_folder, fresh_mount
from tools.bench.harness.writers import TORCH, save_all
from tools.bench.report.tables import compare, print_table, seconds

DELAY = 0.03
Pairs = dict[str, list[tuple[float, float]]]


def copy_in_parallel(source: Path, target: Path) -> None:
    def copy(path: Path) -> None:
        copied = target / path.relative_to(source)
        copied.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copied)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(copy, files_below(source)))


def time_stalls(setup: Setup, bucket: Bucket, pairs: Pairs) -> None:
    states = TORCH.states(setup)

    def time_saves(folder: Folder, durable: bool) -> float:
        return seconds(save_all, torch.save, states, folder.path, durable)

    for _ in range(setup.rounds):
        for name, durable in (("saves return", False), ("each fsynced", True)):
            with fresh_mount(setup, setup.buffer_mib) as mount:
                local = time_saves(mount, durable)
            with bucket.prefix() as prefix, bucket.ckptfs(prefix) as mount:
                pairs[f"{name}: ckptfs, over a local store"].append(
                    (local, time_saves(mount, durable))
                )
            with bucket.prefix() as prefix, bucket.rclone_mount(prefix) as folder:
                pairs[f"{name}: rclone mount, over a local store"].append(
                    (local, time_saves(folder, durable))
                )


def time_restore(setup: Setup, bucket: Bucket, prefix: str, delay: float | None) -> float:
    bucket.connect(delay)
    with bucket.ckptfs(prefix, "recover", deltas=False) as mount, fresh_folder(setup) as folder:
        bucket.make_cold()
        return seconds(copy_in_parallel, mount.path, folder.path)


def time_transfers(setup: Setup, bucket: Bucket, pairs: Pairs) -> None:
    source = setup.corpus.saves("pretrain")[0].parent
    for _ in range(setup.rounds):
        for path in files_below(source):
            path.read_bytes()
        with bucket.prefix() as prefix:
            upload = seconds(bucket.copy, source, f":s3:{prefix}")
            with fresh_folder(setup) as folder:
                bucket.make_cold()
                restore = seconds(bucket.copy, f":s3:{prefix}", folder.path)
            with bucket.rclone_mount(prefix) as mounted, fresh_folder(setup) as folder:
                bucket.make_cold()
                theirs = seconds(copy_in_parallel, mounted.path, folder.path)
        with bucket.prefix() as prefix:
            with bucket.ckptfs(prefix, deltas=False) as mount:
                our_upload = seconds(copy_in_parallel, source, mount.path)
                our_upload += seconds(mount.run, "sync", mount.path, "--remote")
            ours, near, far = (time_restore(setup, bucket, prefix, it) for it in (None, 0, DELAY))
        pairs["write and upload: ckptfs, over a copy"].append((upload, our_upload))
        pairs["cold restore: ckptfs, over a copy"].append((restore, ours))
        pairs["cold restore: rclone mount, over a copy"].append((restore, theirs))
        pairs["cold restore: ckptfs with 30 ms, over none"].append((near, far))


def traffic_of(setup: Setup, bucket: Bucket, workload: str, deltas: bool) -> list[str]:
    saves = setup.corpus.saves(workload)
    with bucket.prefix() as prefix:
        with bucket.ckptfs(prefix, deltas=deltas) as mount:
            for save in saves:
                (mount.path / save.name).mkdir()
                for path in files_of(save):
                    shutil.copyfile(path, mount.path / save.name / path.name)
                mount.collect()
                mount.run("sync", mount.path, "--remote")
            mount.ask("gc", mount.path, "--drop-kept")
            traffic = mount.ask("status", mount.path)["bucket"]
        kept = json.loads(bucket.rclone("size", "--json", f":s3:{prefix}"))["bytes"]
    shares = (traffic["uploaded_bytes"], traffic["downloaded_bytes"], kept)
    return [
        workload,
        "on" if deltas else "off",
        f"{bytes_of(saves) / 1e9:.2f}",
        *(f"{100 * share / bytes_of(saves):.1f}" for share in shares),
        *(str(traffic["requests"][kind]) for kind in ("put", "list", "get", "delete")),
    ]


def run(setup: Setup) -> None:
    torch.set_num_threads(1)
    setup.corpus.saves("pretrain")
    pairs: Pairs = defaultdict(list)
    with running_bucket(setup) as bucket:
        time_stalls(setup, bucket, pairs)
        time_transfers(setup, bucket, pairs)
        print_table(
            f"Seconds, as medians of {setup.rounds} interleaved pairs",
            ["work", "baseline", "seconds", "ratio", "range of ratios"],
            [compare(name, times) for name, times in pairs.items()],
        )
        workloads = [name for name in setup.workloads if name in REFERENCE]
        print_table(
            "Traffic, in per cent of the bytes written and in requests",
            ["workload", "deltas", "GB", "up", "down", "kept", "PUT", "LIST", "GET", "DELETE"],
            [traffic_of(setup, bucket, name, on) for name in workloads for on in (True, False)],
        )
