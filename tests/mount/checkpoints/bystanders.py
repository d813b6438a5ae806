"""Trees in which nothing is an unfinished save. Each maps paths, in the order written, to content.

A path that ends in a slash is an empty directory.
"""

from . import formats as f
from .layouts import EVENTS

TORN = f.first_half(f.torch_zip)


def inside(directory, files):
    return {f"{directory}/{path}": content for path, content in files.items()}


def each(pattern, numbers, content):
    return {pattern.format(number): content for number in numbers}


PRETRAINED = {"config.json": f.json_file, "model.safetensors": f.safetensors_file}
TRAINER = PRETRAINED | {
    "training_args.bin": f.torch_zip,
    "optimizer.pt": f.torch_zip,
    "trainer_state.json": f.json_file,
}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"

BYSTANDERS = {
    "source_code": {
        "checkpoint.py": b"import torch\n",
        "configs/step-1/config.json": b'{"lr": 1}',
        "configs/step-2/config.json": b'{"lr": ',
        "notes.tmp": b"to do\n",
        "build.tmp/main.o": f.raw,
        "latest": b"",
        "site-packages/easy-install.pth": b"/opt/lib\n",
        "site-packages/empty.pth": b"",
        "templates/page-1.pt": b"<html></html>\n",
        "templates/page-2.pt": b"<html>\n",
        ".git/objects/17/tmp_obj_Ab3xYz": f.raw,
        ".git/objects/18/": None,
    },
    "lfs_pointers": each("model-0000{}-of-00003.safetensors", (1, 2), LFS_POINTER),
    "parquet_with_gaps": each("train-0000{}-of-00008.parquet", (0, 1, 5), f.parquet),
    "arrays": each("shard_{}.npy", (1, 2), f.npy) | {"shard_3.npy": f.first_half(f.npy)},
    "token_files": each("train_00000{}.bin", (1, 2), f.raw) | {"train_000003.bin": b""},
    "hdf5_data": {"scan-1.h5": f.hdf5, "scan-2.h5": f.first_half(f.hdf5)},
    "image_folders": each("1/{}.jpg", range(3), f.jpeg) | {"2/0.jpg": f.jpeg, "3/": None},
    "tensor_data_set_with_gaps": each(
        "train-0000{}-of-00008.safetensors", (0, 5), f.safetensors_file
    ),
    "features_by_class": each("0/{}.pt", ("cat", "dog"), f.torch_zip) | {"1/cat.pt": f.torch_zip},
    "features_by_subject": each("subject_1/{}.pt", ("scan", "mask"), f.torch_zip)
    | {"subject_2/scan.pt": f.torch_zip},
    "runs": inside("run-1/checkpoint-5", TRAINER) | inside("run-2/checkpoint-1", TRAINER),
    "run_just_started": inside("run-1/checkpoint-5", TRAINER)
    | {"run-2/config.json": f.json_file, f"run-2/{EVENTS}": f.event, "run-3/": None},
    "runs_with_one_model": inside("run-1", TRAINER) | {"run-2/config.json": f.json_file},
    "runs_named_by_job_number": inside("48213", TRAINER) | {"48214/config.json": f.json_file},
    "runs_named_by_size": inside("llama-7b", TRAINER) | inside("llama-13b", PRETRAINED),
    "runs_named_by_length": inside("bert-3-epoch", TRAINER) | inside("bert-5-epoch", PRETRAINED),
    "lightning_versions": {
        "version_0/checkpoints/epoch=1-step=8.ckpt": f.torch_zip,
        "version_1/hparams.yaml": b"lr: 1\n",
    },
    "save_pretrained": inside("checkpoint-1", PRETRAINED) | inside("checkpoint-2", PRETRAINED),
    "results_added_to_the_older": inside("checkpoint-1", PRETRAINED)
    | inside("checkpoint-2", PRETRAINED)
    | {"checkpoint-1/eval_results.json": f.json_file},
    "export_added_to_the_older": inside("checkpoint-1", PRETRAINED)
    | inside("checkpoint-2", PRETRAINED)
    | {"checkpoint-1/model.gguf": f.raw},
    "empty_results_in_the_newest": inside("checkpoint-1", TRAINER)
    | {"checkpoint-1/eval_results.json": b""},
    "optimizer_dropped": inside("checkpoint-1", TRAINER)
    | inside(
        "checkpoint-2", {name: one for name, one in TRAINER.items() if name != "optimizer.pt"}
    ),
    "downloaded_weights": inside("checkpoint-500", PRETRAINED | {"training_args.bin": f.torch_zip}),
    "samples_by_step": {"step-1.pt": f.torch_zip} | each("step-{}/sample.jpg", (1, 2), f.jpeg),
    "results_by_step": each("eval/checkpoint-{}/scores.json", (1, 2), f.json_file),
    "scratch_folder": {"tmp_work/model.pt": f.torch_zip, "tmp_work/notes.txt": b"keep\n"},
    "model_named_tmp": {"tmp_model.pt": f.torch_zip},
    "temperature_in_the_name": {"student_temp_4.pt": f.torch_zip},
    "search_index": {"docs.index": f.raw, "docs.meta": f.pickled, "encoder.pt": f.torch_zip},
    "older_broken_file": {"ckpt-9.pt": TORN, "ckpt-10.pt": f.torch_zip},
    "older_broken_directory": inside("checkpoint-9", PRETRAINED) | inside("checkpoint-10", TRAINER),
}
