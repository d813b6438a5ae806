"""Trains with DeepSpeed on two ranks. The argument is a JSON list of runs, each a Run's fields.

DeepSpeed is imported once, and each run's ranks are forked from here. It prints, for each run and
rank, the exit code and a digest of the whole training state after each load and each step.
"""

import dataclasses
import hashlib
import importlib
import json
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import deepspeed
import torch
from deepspeed.io import fast_file_writer
from deepspeed.ops.op_builder.utils import UtilsBuilder

RANKS = 2
KEEP = 3
WIDTH = 320
CUT_AT = 128 * 1024

# These are out here because a decoupled writer is spawned, and runs only this much of the script.
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
# The CPU accelerator does not list this plain C++ op of DeepSpeed's, which the fast writer loads.
fast_file_writer.UtilsBuilder = UtilsBuilder


@dataclasses.dataclass
class Run:
    folder: str
    zero: int
    checkpoint: dict
    read: tuple = ()  # Tags to load first.
    resume: bool = False  # From what `latest` names, if there is one.
    until: int = 0
    tag: str | None = None  # By default, DeepSpeed names each for its step.
    kill: str | None = None  # When the victim dies in its save: before, between, inside, tail.
    victim: int = 1


def new_engine(run):
    torch.manual_seed(run.until)  # A resumed run starts from other weights than the first did.
    model = torch.nn.Sequential(
        torch.nn.Linear(WIDTH, WIDTH), torch.nn.Tanh(), torch.nn.Linear(WIDTH, WIDTH)
    )
    config = {
        "train_micro_batch_size_per_gpu": 4,
        "optimizer": {"type": "Adam", "params": {"lr": 1e-5, "torch_adam": True}},
        "zero_optimization": {
            "stage": run.zero,
            "reduce_bucket_size": 2**18,
            "allgather_bucket_size": 2**18,
        },
        "checkpoint": run.checkpoint,
        "aio": {"block_size": 32 * 1024},
    }
    return deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)[0]


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, dict):
        yield from tensors_in([value[key] for key in sorted(value, key=str)])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def digest(engine):
    weights = [getattr(one, "ds_tensor", one) for one in engine.module.parameters()]
    state = hashlib.sha256()
    for tensor in tensors_in([weights, engine.optimizer.state_dict()]):
        state.update(tensor.detach().numpy().tobytes())
    return f"{engine.global_steps}:{state.hexdigest()}"


def loadable(folder):
    """Below ZeRO 3, the fast writer adds -RANK.N to names, and load_checkpoint cannot find them."""
    if not any(folder.glob("*/*.pt-*")):
        return folder
    links = Path(tempfile.mkdtemp())
    (links / "latest").symlink_to(folder / "latest")
    for path in folder.glob("*/*.pt-*"):
        link = links / path.parent.name / re.sub(r"-\d+\.\d+$", "", path.name)
        link.parent.mkdir(exist_ok=True)
        if not link.exists():
            link.symlink_to(path)
    return links


def arrange_death(engine, run):
    def on_event(event, arguments):
        opened = event == "open" and "_states.pt" in str(arguments[0])
        if opened and (run.kill == "before" or is_last_tail(arguments[0], arguments[2])):
            os.kill(os.getpid(), signal.SIGKILL)

    def is_last_tail(path, flags):
        return flags & os.O_APPEND and ("optim" in path or run.zero == 0)

    def save_up_to_the_optimizer(state, path, save=torch.save, **options):
        if "optim" in str(path):
            os.kill(os.getpid(), signal.SIGKILL)
        save(state, path, **options)

    if run.kill == "between":
        torch.save = save_up_to_the_optimizer
    elif run.kill == "inside":
        writer = getattr(engine.checkpoint_engine, "ckpt_process", None)
        resource.prlimit(writer.pid if writer else 0, resource.RLIMIT_FSIZE, (CUT_AT, CUT_AT))
    else:
        sys.addaudithook(on_event)


def train(run, rank, note):
    folder = Path(run.folder)
    engine = new_engine(run)
    for tag in run.read:
        assert engine.load_checkpoint(str(loadable(folder)), tag)[0]
        note(digest(engine))
    if run.resume and engine.load_checkpoint(str(loadable(folder)))[0]:
        note(digest(engine))
    while engine.global_steps < run.until:
        torch.manual_seed(engine.global_steps * RANKS + rank)
        engine.backward(engine(torch.randn(4, WIDTH)).square().mean())
        engine.step()
        note(digest(engine))
        if run.kill and rank == run.victim and engine.global_steps == run.until:
            arrange_death(engine, run)
        engine.save_checkpoint(run.folder, run.tag)
        if rank == 0 and not run.kill:
            shutil.rmtree(folder / f"global_step{engine.global_steps - KEEP}", ignore_errors=True)
    if engine.checkpoint_engine.is_decoupled():
        # Only the next step commits a decoupled save, and moves `latest`.
        engine.backward(engine(torch.randn(4, WIDTH)).square().mean())
        engine.step()
    engine.destroy()


def start_rank(run, rank, scratch):
    if pid := os.fork():
        return pid
    try:
        os.dup2(2, 1)
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
        os.environ.update(WORLD_SIZE=str(RANKS), LOCAL_SIZE=str(RANKS))
        os.environ.update(CROSS_RANK="0", CROSS_SIZE="1")
        deepspeed.init_distributed(
            "gloo",
            auto_mpi_discovery=False,
            init_method=f"file://{scratch}/rendezvous",
            rank=rank,
            world_size=RANKS,
        )
        with (scratch / str(rank)).open("w", buffering=1) as notes:
            train(run, rank, lambda line: print(line, file=notes))
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def launch(run):
    scratch = Path(tempfile.mkdtemp())
    pids = [start_rank(run, rank, scratch) for rank in range(RANKS)]
    codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]
    notes = [(scratch / str(rank)).read_text().split() for rank in range(RANKS)]
    return {"codes": codes, "states": list(zip(*notes, strict=False))}


if __name__ == "__main__":
    # Gloo does as well, needs no compiling, and leaves nothing in /dev/shm when it is killed.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    for late in ("torch._dynamo", "deepspeed.runtime.zero.muon.muon_optimizer"):
        importlib.import_module(late)  # Or else every rank of every run would, for seconds.
    sys.stdout.flush()
    print(json.dumps([launch(Run(**fields)) for fields in json.loads(sys.argv[1])]))
