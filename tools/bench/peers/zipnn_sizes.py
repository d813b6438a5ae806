"""The bytes that ZipNN keeps of a series of saves, with more help than it gets in normal use.

It is given each tensor's bytes apart, with their type. The rest of each file, small tensors
included, goes to zstd -3, and the table that would put the pieces together again is not counted.
Its delta mode refuses inputs of unequal length, so it gets each tensor with the same one of the
previous save, and keeps the plain result where that is smaller or there is no such tensor.
Every tensor of the last save is decompressed as a check.
"""

import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import torch

from tools.bench.corpus.workloads import files_of
from tools.bench.peers.tensor_spans import Span, tensor_spans

SMALLEST_TENSOR = 1024
# Its defaults, 256 KiB chunks and raw planes unless coding saves 5%, store a little more.
SETTINGS = {"compression_threshold": 1.0, "compression_chunk": 64 * 1024}


@cache
def codec_class() -> Any:
    # ZipNN 0.5.4 decorates the helpers of its lossy mode with this, which PyTorch has removed.
    vars(torch.jit).setdefault("script", lambda function: function)
    from zipnn import ZipNN

    return ZipNN


def read(path: Path, span: Span) -> bytes:
    with path.open("rb") as file:
        file.seek(span.start)
        return file.read(span.size)


def packed_size(tensor: bytes, dtype: str, base: bytes | None, verify: bool) -> int:
    delta = 0 if base is None else "byte"
    codec = codec_class()(bytearray_dtype=dtype, delta_compressed_type=delta, threads=1, **SETTINGS)
    # A copy, since it reorders bits in its input.
    packed = codec.compress(bytearray(tensor), delta_second_data=base)
    if verify and bytes(codec.decompress(packed, delta_second_data=base)) != tensor:
        raise SystemExit("ZipNN did not give back a tensor as it was")
    return len(packed)


def file_bytes(path: Path, previous: Path | None, verify: bool) -> int:
    bases = tensor_spans(previous) if previous else {}
    total, rest = 0, bytearray()
    with path.open("rb") as file:
        for name, span in sorted(tensor_spans(path).items(), key=lambda item: item[1].start):
            if span.size < SMALLEST_TENSOR:
                continue
            rest += file.read(span.start - file.tell())
            tensor = file.read(span.size)
            sizes = [packed_size(tensor, span.dtype, None, verify)]
            if previous and name in bases and bases[name].size == span.size:
                sizes.append(packed_size(tensor, span.dtype, read(previous, bases[name]), verify))
            total += min(sizes)
        rest += file.read()
    return total + len(subprocess.check_output(["zstd", "-3", "-c"], input=bytes(rest)))


def zipnn_bytes(saves: list[Path], deltas: bool) -> int:
    total = 0
    earlier: dict[str, Path] = {}
    for save in saves:
        for path in files_of(save):
            total += file_bytes(path, earlier.get(path.name), verify=save == saves[-1])
        if deltas:
            earlier = {path.name: path for path in files_of(save)}
    return total
