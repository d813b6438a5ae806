"""Resume `pretrain` or `finetune` from its last save, and train on until one more is due.

`pretrain` resumes with its optimizer's state. `finetune` saved only bf16 weights, so it resumes
from those with a new optimizer.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file

from tools.bench.corpus.make_corpus import LanguageModel, save_state, text_batches
from tools.bench.corpus.make_resaved import load
from tools.bench.corpus.workloads import saves_in, step_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("last", type=Path, help="the workload's last checkpoint directory")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(1)  # Not the corpus's seed, so that its batches do not repeat.

    state = load(args.last)
    weights = state.get("model", state)
    layers = len({name.split(".")[1] for name in weights if name.startswith("blocks.")})
    model = LanguageModel(weights["positions"].shape[1], layers)
    model.load_state_dict(weights)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=True)
    if "optimizer" in state:
        optimizer.load_state_dict(state["optimizer"])  # Its learning rate too.

    steps = step_of(saves_in(args.last.parent)[0])
    batches = text_batches()
    losses = state.get("losses", [])
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model.forward(next(batches))
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())

    folder = args.out / f"checkpoint-{step_of(args.last) + steps}"
    folder.mkdir(parents=True)
    if "optimizer" in state:
        save_state(folder, model, optimizer, losses)
    else:
        rounded = {name: tensor.bfloat16() for name, tensor in model.state_dict().items()}
        save_file(rounded, folder / "model.safetensors")


if __name__ == "__main__":
    main()
