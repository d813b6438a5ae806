"""Two ranks, each with a model of its own, save with torch.distributed.checkpoint.

A mode is a way to save, a colon, and the checkpoint's name. The ways are `sync`, `thread`,
`process`, `no_collectives`, and `empty_shard`, in which rank 1 has a replica of rank 0's model and
saves nothing. If a rank is killed, the exit code is 1.
"""

import datetime
import multiprocessing
import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch_probes as probes
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType


def arm(kill, rank, last_with_data, rank_0_is_writing):
    match kill, rank:
        case "inside", _ if rank == last_with_data:
            probes.die_past(400_000)
        case "before", 0:
            probes.before("open", ".distcp", rank_0_is_writing.set)
        case "before", 1:
            probes.before("open", ".distcp", lambda: rank_0_is_writing.wait(60) and probes.die())
        case "metadata", 0:
            probes.before("os.rename", ".metadata", probes.die)


def find_last(directory):
    """DCP leaves this to its user, who takes the highest number."""
    names = os.listdir(directory) if os.path.isdir(directory) else []
    return names and Path(directory, max(names, key=lambda name: (len(name), name)))


def train(options, rank, rendezvous, rank_0_is_writing):
    timeout = datetime.timedelta(seconds=60)
    dist.init_process_group("gloo", f"file://{rendezvous}", timeout, world_size=2, rank=rank)
    how, name = options.mode.split(":")
    last_with_data = 0 if how == "empty_shard" else 1
    owner = min(rank, last_with_data)
    model = probes.layers()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    for weight in model.parameters():
        optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)

    def state_at(step):
        moments = {key: optimizer.state[weight] for key, weight in model.named_parameters()}
        return {"step": step, f"rank{owner}": {"model": model.state_dict(), "moments": moments}}

    state = state_at(0)
    if resume := find_last(options.directory) if options.resume == "last" else options.resume:
        dcp.load(state, checkpoint_id=resume)
        probes.report("resumed", state["step"], model, optimizer, rank)
    dist.barrier()  # Without collectives, one rank could save before the other has looked.
    board = None
    if options.logs and rank == 0:
        from torch.utils.tensorboard import SummaryWriter

        board = SummaryWriter(options.logs)

    def finish(saving, step):
        if saving:
            saving.result()
        if rank == 0 and "{}" in name:
            shutil.rmtree(Path(options.directory, name.format(step - 2)), ignore_errors=True)

    saving = None
    for step in range(state["step"] + 1, options.until + 1):
        optimizer.zero_grad()
        loss = probes.loss_at(2 * step + owner, model)
        loss.backward()
        optimizer.step()
        probes.report("trained", step, model, optimizer, rank)
        if board:
            board.add_scalar("loss", loss.item(), step)
            board.flush()

        finish(saving, step - 1)
        if step == options.until:
            arm(options.kill, rank, last_with_data, rank_0_is_writing)
        path = Path(options.directory, name.format(step))
        state = state_at(step) if rank == owner else {}
        if how in ("thread", "process"):
            kind = AsyncCheckpointerType(how)
            saving = dcp.async_save(state, checkpoint_id=path, async_checkpointer_type=kind)
        else:
            dcp.save(state, checkpoint_id=path, use_collectives=how != "no_collectives")
    finish(saving, options.until)
    dist.barrier()
    dist.destroy_process_group()


def main(options):
    context = multiprocessing.get_context("fork")
    shared = os.path.join(tempfile.mkdtemp(), "rendezvous"), context.Event()
    ranks = [context.Process(target=train, args=[options, rank, *shared]) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))


if __name__ == "__main__":
    main(probes.parse_options())
