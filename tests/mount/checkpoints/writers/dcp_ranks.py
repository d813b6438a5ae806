"""Two ranks save step 1 to DIRECTORY, then step 2 over it.

Once rank 0 has written its new shard, rank 1 is killed: `before` it opens its own, or `inside` it.
"""

import datetime
import multiprocessing
import os
import signal
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

directory, moment, rendezvous = sys.argv[1:]


class DyingPlanner(dcp.DefaultSavePlanner):
    def resolve_data(self, item):
        if item.index.fqn == "rank1.layer2":
            signal.raise_signal(signal.SIGKILL)
        return super().resolve_data(item)


class OneAfterTheOther(dcp.FileSystemWriter):
    def write_data(self, plan, planner):
        if dist.get_rank() == 0:
            written = super().write_data(plan, planner)
            rank_0_has_written.set()
            return written
        rank_0_has_written.wait(60)
        if moment == "before":
            signal.raise_signal(signal.SIGKILL)
        return super().write_data(plan, planner)


def run(rank):
    def state(step):
        return {f"rank{rank}.layer{i}": torch.full((50_000,), float(step)) for i in range(3)}

    timeout = datetime.timedelta(seconds=30)
    dist.init_process_group("gloo", f"file://{rendezvous}", timeout, world_size=2, rank=rank)
    dcp.save(state(1), checkpoint_id=directory)
    dcp.save(state(2), storage_writer=OneAfterTheOther(directory), planner=DyingPlanner())


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
context = multiprocessing.get_context("fork")
rank_0_has_written = context.Event()
ranks = [context.Process(target=run, args=[rank]) for rank in range(2)]
for process in ranks:
    process.start()
for process in ranks:
    process.join()
sys.exit(0 if ranks[1].exitcode == -signal.SIGKILL else "rank 1 was not killed")
