"""Loads a checkpoint of the Hugging Face Trainer, and prints what it holds."""

import hashlib
import json
import sys
import time
from pathlib import Path

from safetensors.numpy import load_file


def digest_of(weights):
    return hashlib.sha256(b"".join(weights[key].tobytes() for key in sorted(weights))).hexdigest()


if __name__ == "__main__":
    path = Path(sys.argv[1])
    time.sleep(0.3)  # It is slower than the trainer.
    step = json.loads((path / "trainer_state.json").read_text())["global_step"]
    assert path.name == f"checkpoint-{step}"
    moments = hashlib.sha256((path / "optimizer.pt").read_bytes()).hexdigest()
    print(path.name, digest_of(load_file(path / "model.safetensors")), moments)
