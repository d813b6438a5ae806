"""Write safetensors checkpoints of made-up weights, with the standard library alone.

demo_training.py RUN CHECKSUMS
"""

import hashlib
import json
import random
import sys
from array import array
from pathlib import Path

LAYERS = 6
WIDTH = 768


def random_layer() -> bytes:
    return array("f", (random.gauss(0, 0.02) for _ in range(WIDTH * WIDTH))).tobytes()


def safetensors(layers: list[bytes], step: int) -> bytes:
    header: dict[str, object] = {"__metadata__": {"step": str(step)}}
    for number, layer in enumerate(layers):
        header[f"layers.{number}.weight"] = {
            "dtype": "F32",
            "shape": [WIDTH, WIDTH],
            "data_offsets": [number * len(layer), (number + 1) * len(layer)],
        }
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + b"".join(layers)


def main() -> None:
    run, checksums = Path(sys.argv[1]), Path(sys.argv[2])
    frozen = [random_layer() for _ in range(LAYERS - 1)]
    with checksums.open("w") as sums:
        for step in range(100, 600, 100):
            path = run / f"checkpoint-{step}" / "model.safetensors"
            path.parent.mkdir(parents=True)
            checkpoint = safetensors([*frozen, random_layer()], step)
            path.write_bytes(checkpoint)
            print(f"{hashlib.sha256(checkpoint).hexdigest()}  {path}", file=sums)
            print(f"  {path}  {len(checkpoint) / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
