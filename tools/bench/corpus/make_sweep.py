"""Fine-tune the pretrained distilgpt2 eight times, and keep each run's final weights.

Training is in mixed precision. The base and each result are saved in fp32, and also rounded to
bf16. The learning rates are constant, which moves the weights further than a decay would.
"""

import argparse
import copy
import itertools
import random
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tools.bench.corpus.make_distilgpt2 import MODEL, examples

RATES = [1e-5, 2e-5, 3e-5, 5e-5]
SEEDS = [0, 1]
STEPS = 200
BATCH = 2


def save(model: Any, out: Path, name: str) -> None:
    model.save_pretrained(out / "fp32" / name)
    copy.deepcopy(model).to(torch.bfloat16).save_pretrained(out / "bf16" / name)


def fine_tune(model: Any, rows: list[list[int]], rate: float, seed: int) -> None:
    torch.manual_seed(seed)
    chance = random.Random(f"{rate} {seed}")
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate, weight_decay=0, fused=True)
    model.train()
    for _ in range(STEPS):
        batch = torch.tensor(chance.sample(rows, BATCH))
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(input_ids=batch, labels=batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    torch.set_num_threads(1)
    rows = [row["input_ids"] for row in examples(AutoTokenizer.from_pretrained(MODEL))]
    save(AutoModelForCausalLM.from_pretrained(MODEL), out, "base")
    for seed, rate in itertools.product(SEEDS, RATES):
        model = AutoModelForCausalLM.from_pretrained(MODEL)
        fine_tune(model, rows, rate, seed)
        save(model, out, f"lr{rate}-seed{seed}")


if __name__ == "__main__":
    main()
