"""Small files of each format, as functions of the step that they were saved at.

torch, safetensors and numpy write their own. The rest have the format's framing around noise.
"""

import functools
import io
import json
import pickle
import struct
import zipfile

import numpy as np
import safetensors.numpy

from ..harness.files import KIB, noise


def _weights(step):
    return {f"layer{i}.weight": np.full(4 * KIB, step + i / 8, np.float32) for i in range(3)}


@functools.cache
def torch_zip(step, as_zip=True):
    import torch  # Slow, so not while tests are being collected.

    buffer = io.BytesIO()
    state = {name: torch.from_numpy(array) for name, array in _weights(step).items()}
    torch.save(state, buffer, _use_new_zipfile_serialization=as_zip)
    return buffer.getvalue()


def torch_legacy(step):
    return torch_zip(step, as_zip=False)


def torch_piece(index, count):
    """One writer's file: all the pickles of a legacy save, and its share of the storages."""

    def piece(step):
        whole = torch_legacy(step)
        size = sum(8 + array.nbytes for array in _weights(step).values())
        pickles, storages = whole[:-size], whole[-size:]
        return pickles + storages[size * index // count : size * (index + 1) // count]

    return piece


def distcp(step):
    return torch_zip(step) * 2


def safetensors_file(step):
    return safetensors.numpy.save(_weights(step))


def pickled(step):
    return pickle.dumps(_weights(step), protocol=4)


def npy(step):
    buffer = io.BytesIO()
    np.save(buffer, np.full(KIB, step))
    return buffer.getvalue()


def raw(step):
    return noise(24 * KIB, step)


def tensorflow_index(step):
    return b"\0\0\x06\x08" + noise(300, step) + struct.pack("<Q", 0xDB4775248B80FB57)


def keras_zip(step):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("config.json"), json_file(step))
        archive.writestr(zipfile.ZipInfo("model.weights.h5"), hdf5(step))
    return buffer.getvalue()


def hdf5(step):
    """A version 0 superblock, which records where the file ends."""
    size, undefined = 24 * KIB, 2**64 - 1
    head = b"\x89HDF\r\n\x1a\n" + bytes([0, 0, 0, 0, 0, 8, 8, 0])
    head += struct.pack("<HHI4Q", 4, 16, 0, 0, undefined, size, undefined)
    return head + noise(size - len(head), step)


def parquet(step):
    return b"PAR1" + raw(step) + b"PAR1"


def jpeg(step):
    return b"\xff\xd8\xff\xe0" + noise(KIB, step) + b"\xff\xd9"


def json_file(step):
    return json.dumps({"step": step, "log_history": [{"loss": 0.5}] * 8}, indent=2).encode()


def event(step):
    return struct.pack("<Q", 40) + noise(48, step)


def first_half(content):
    return lambda step: content(step)[: len(content(step)) // 2]
