"""The names that each framework writes in one save, and their order."""

from collections.abc import Callable
from dataclasses import dataclass

from . import formats as f
from .replay import at_step, mkdir, rename, write

RANDOM = "5f0c1e7ab3d94c62a8e07b19d4f3c685"
EVENTS = "events.out.tfevents.1700000000.host.1.0"


@dataclass
class Layout:
    name: str  # What `latest` prints, with {} for the step.
    save: Callable  # From the name to the operations that make the checkpoint complete.
    then: Callable = lambda name, step: []  # What follows once it is complete.
    pointer: str | None = None

    def name_at(self, step):
        return self.name.format(step)

    def operations(self, step):
        name = self.name_at(step)
        return [*self.save(name), *self.then(name, step)]

    def saves(self, *steps):
        return [one for step in steps for one in at_step(step, self.operations(step))]


def single(content):
    return lambda name: [write(name, content)]


def safetensors(name):
    temporary = name[: name.rfind("/") + 1] + ".tmpAb3xYz"
    return [write(temporary, f.safetensors_file, "sized"), rename(temporary, name)]


def safetensors_shards(name):
    return [
        mkdir(name),
        write(f"{name}/config.json", f.json_file),
        *safetensors(f"{name}/model-00001-of-00002.safetensors"),
        *safetensors(f"{name}/model-00002-of-00002.safetensors"),
        write(f"{name}/model.safetensors.index.json", f.json_file),
    ]


def trainer(name):
    return [
        mkdir(name),
        write(f"{name}/config.json", f.json_file),
        *safetensors(f"{name}/model.safetensors"),
        write(f"{name}/training_args.bin", f.torch_zip),
        write(f"{name}/optimizer.pt", f.torch_zip),
        write(f"{name}/trainer_state.json", f.json_file),
    ]


def dcp(name):
    return [
        mkdir(name),
        write(f"{name}/__0_0.distcp", f.distcp),
        write(f"{name}/__1_0.distcp", f.distcp),
        write(f"{name}/.metadata.tmp", f.pickled),
        rename(f"{name}/.metadata.tmp", f"{name}/.metadata"),
    ]


def megatron_dcp(name):
    return [mkdir(name), write(f"{name}/common.pt", f.torch_zip), *dcp(name)[1:]]


def megatron_ranks(name):
    ranks = [f"{name}/mp_rank_{rank:02}" for rank in range(2)]
    return [
        one
        for rank in ranks
        for one in (mkdir(rank), write(f"{rank}/model_optim_rng.pt", f.torch_zip))
    ]


def megatron_pointer(name, step):
    return [write("latest_checkpointed_iteration.txt", str(step).encode())]


def tensorflow(name):
    parts = [f"{name}_temp/part-{shard:05}-of-00002" for shard in range(2)]
    operations = [mkdir(f"{name}_temp")]
    for part in parts:
        operations += [
            write(f"{part}.data-00000-of-00001", f.raw),
            write(f"{part}.index", f.tensorflow_index),
        ]
    for shard, part in enumerate(parts):
        operations += [rename(f"{part}.data-00000-of-00001", f"{name}.data-{shard:05}-of-00002")]
    index = f"{name}.index.tempstate8201734659"
    return [*operations, write(index, f.tensorflow_index), rename(index, f"{name}.index")]


def tensorflow_pointer(name, step):
    text = f'model_checkpoint_path: "{name}"\nall_model_checkpoint_paths: "{name}"\n'
    return [
        ("rmtree", f"{name}_temp"),
        write(f"checkpoint.tmp{RANDOM}", text.encode()),
        rename(f"checkpoint.tmp{RANDOM}", "checkpoint"),
    ]


def orbax(name):
    staging = f"{name}.orbax-checkpoint-tmp"
    item = f"{staging}/default.orbax-checkpoint-tmp"
    return [
        mkdir(f"{item}/ocdbt.process_0/d"),
        write(f"{staging}/_CHECKPOINT_METADATA", f.json_file),
        write(f"{item}/ocdbt.process_0/d/{RANDOM}", f.raw),
        write(f"{item}/manifest.ocdbt", f.raw),
        rename(item, f"{staging}/default"),
        rename(staging, name),
    ]


def deepspeed(writer):
    """Rank 0 moves `latest` when its own files are done, whatever the other ranks are at."""

    def save(name):
        return [
            mkdir(name),
            *writer(f"{name}/mp_rank_00_model_states.pt"),
            *writer(f"{name}/zero_pp_rank_0_mp_rank_00_optim_states.pt"),
            write("latest", name.encode()),
            *writer(f"{name}/zero_pp_rank_1_mp_rank_00_optim_states.pt"),
        ]

    return Layout("global_step{}", save, pointer="latest")


def fast_writer(path):
    return [
        write(path, lambda step: f.torch_legacy(step)[:32768], "no_truncate"),
        write(path, lambda step: f.torch_legacy(step)[32768:], "append"),
    ]


def data_parallel_writers(path):
    return [write(f"{path}-{rank}.2", f.torch_piece(rank, 2), "no_truncate") for rank in range(2)]


def paddle(name):
    return [
        mkdir(f"{name}.tmp"),
        write(f"{name}.tmp/_paddle_fleet_param__", f.raw),
        write(f"{name}.tmp/fleet_train_status", f.json_file),
        rename(f"{name}.tmp", name),
    ]


def paddle_pickles(name):
    files = [write(f"{name}/model.{kind}", f.pickled) for kind in ("pdparams", "pdopt")]
    return [mkdir(name), *files]


def dlio(name):
    kinds = ("model_states", "zero_pp_rank")
    files = [write(f"{name}/{kind}-{rank}.pt", f.torch_zip) for rank in range(2) for kind in kinds]
    return [mkdir(name), *files]


def link_last(name, step):
    return [("symlink", name, "last.ckpt.tmp"), rename("last.ckpt.tmp", "last.ckpt")]


def with_logs(name):
    make, *files = dcp(name)
    inside, beside = write(f"{name}/{EVENTS}", f.event), write(EVENTS, f.event, "append")
    return [make, inside, beside, *files]


class Lightning(Layout):
    def name_at(self, step):
        # The loss falls and the epoch stays, so only the step gives the order.
        return f"epoch=0-val_loss={9 / step:.2f}-step={step}.ckpt"


MEGATRON = {"then": megatron_pointer, "pointer": "latest_checkpointed_iteration.txt"}

LAYOUTS = {
    "torch": Layout("ckpt-{}.pt", single(f.torch_zip)),
    "safetensors": Layout("model-{}.safetensors", safetensors),
    "safetensors_in_place": Layout("model.safetensors", safetensors),
    "safetensors_shards": Layout("step-{}", safetensors_shards),
    "trainer": Layout("checkpoint-{}", trainer),
    "megatron_dcp": Layout("iter_{:07}", megatron_dcp, **MEGATRON),
    "megatron_ranks": Layout("iter_{:07}", megatron_ranks, **MEGATRON),
    "tensorflow": Layout("ckpt-{}", tensorflow, tensorflow_pointer, "checkpoint"),
    "keras": Layout("model-{:02}.keras", single(f.keras_zip)),
    "keras_in_place": Layout("best.keras", single(f.keras_zip)),
    "keras_h5": Layout("cp-{:04}.weights.h5", single(f.hdf5)),
    "keras_h5_in_place": Layout("model.h5", single(f.hdf5)),
    "orbax": Layout("{}", orbax),
    "deepspeed_python": deepspeed(single(f.torch_zip)),
    "deepspeed_fast": deepspeed(fast_writer),
    "deepspeed_data_parallel": deepspeed(data_parallel_writers),
    "paddle_fleet": Layout("__paddle_checkpoint__.{}", paddle),
    "paddle_pickles": Layout("epoch_{}", paddle_pickles),
    "dlio": Layout("global_epoch1_step{}", dlio),
    "lightning": Lightning("", single(f.torch_zip)),
    "lightning_link": Lightning("", single(f.torch_zip), link_last, "last.ckpt"),
    "tensorboard": Layout("step_{}", with_logs),
}
