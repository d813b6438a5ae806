"""Has two of DeepSpeed's fast writers divide each of three saves, and dies before the last tail.

The second argument names a file for the second save, undivided, as torch.save makes it.
"""

import io
import os
import signal
import sys
from pathlib import Path

import torch
from deepspeed.io import FastFileWriter, FastFileWriterConfig
from deepspeed.ops.op_builder import AsyncIOBuilder
from deepspeed_train import RANKS


def save(folder, step):
    weights = torch.randn(100_001, generator=torch.Generator().manual_seed(step))
    whole = io.BytesIO()
    torch.save({"weights": weights}, whole, _use_new_zipfile_serialization=False)
    if step == 2:
        Path(sys.argv[2]).write_bytes(whole.getvalue())
    # The writer could add the count itself, but frees it before it has written it.
    count = torch.tensor([weights.numel()])
    storages = [(tensor.untyped_storage(), tensor.dtype) for tensor in (count, weights)]
    folder.mkdir(parents=True)
    for rank in range(RANKS):
        config = FastFileWriterConfig(handle, buffer, num_parallel_writers=RANKS, writer_rank=rank)
        writer = FastFileWriter(f"{folder}/mp_rank_00_model_states.pt-{rank}.{RANKS}", config)
        writer.write(whole.getvalue()[: -8 - weights.nbytes])
        writer.save_torch_storage_object_list(storages, save_size=False)
        writer.close()


def die_before_the_last_tail(event, arguments):
    last = event == "open" and str(arguments[0]).endswith("3/mp_rank_00_model_states.pt-1.2")
    if last and arguments[2] & os.O_APPEND:
        os.kill(os.getpid(), signal.SIGKILL)


handle = AsyncIOBuilder().load().aio_handle()
buffer = handle.new_cpu_locked_tensor(64 * 1024, torch.empty(0, dtype=torch.uint8))
sys.addaudithook(die_before_the_last_tail)
for step in (1, 2, 3):
    save(Path(sys.argv[1], f"global_step{step}"), step)
