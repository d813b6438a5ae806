"""Where the floats are in the corpus's files, for a rival that has to be told."""

import json
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path

SAFETENSORS_TYPES = {"F32": "float32", "BF16": "bfloat16", "F16": "float16"}


@dataclass(frozen=True)
class Span:
    start: int
    size: int
    dtype: str


def safetensors_spans(path: Path) -> dict[str, Span]:
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(length))
    spans = {}
    for name, entry in header.items():
        if dtype := SAFETENSORS_TYPES.get(entry.get("dtype")):
            start, end = entry["data_offsets"]
            spans[name] = Span(8 + length + start, end - start, dtype)
    return spans


def torch_spans(path: Path) -> dict[str, Span]:
    """Every tensor of any size that the corpus saves with torch.save is fp32."""
    spans = {}
    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        for entry in archive.infolist():
            if "/data/" in entry.filename and entry.file_size % 4 == 0:
                file.seek(entry.header_offset + 26)
                start = entry.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
                spans[entry.filename] = Span(start, entry.file_size, "float32")
    return spans


def tensor_spans(path: Path) -> dict[str, Span]:
    if path.suffix == ".safetensors":
        return safetensors_spans(path)
    return torch_spans(path) if path.suffix == ".pt" else {}
