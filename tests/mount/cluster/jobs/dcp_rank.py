"""dcp_rank.py RANK RUN STEP: resumes from the step before, if there is one, and saves this one."""

import datetime
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

rank, run, step = int(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])


def state_at(step):
    def weights(seed):
        return torch.randn(1000, 1000, generator=torch.Generator().manual_seed(seed))

    return {"replicated": weights(100 * step), f"rank{rank}": weights(100 * step + 1 + rank)}


timeout = datetime.timedelta(seconds=60)
dist.init_process_group("gloo", f"file://{run}/../rendezvous-{step}", timeout, 2, rank)
if step > 1:
    state = state_at(0)
    dcp.load(state, checkpoint_id=run / f"step-{step - 1}")
    assert all(torch.equal(state[name], saved) for name, saved in state_at(step - 1).items())
    print("resumed")
dcp.save(state_at(step), checkpoint_id=run / f"step-{step}")
dist.barrier()
dist.destroy_process_group()
