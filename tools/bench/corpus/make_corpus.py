#!/usr/bin/env python3
"""Write the reference corpus: checkpoints of real training runs, as frameworks save them.

    make_corpus.py OUT [--seed N] [--width N] [--layers N] [--saves N] [--every N]
                       [--first-two]

Needs torch and safetensors; downloads nothing. The model is a byte-level transformer trained on
the Python standard library's source. Each workload is a folder of OUT, one subfolder per save:

    pretrain   torch.save of fp32 weights and AdamW state, lr 6e-4: every byte changes
    finetune   safetensors of bf16 weights, lr 2e-5: most values move by a few ulps or none
    frozen     torch.save of weights and AdamW state, only the last block trains; a growing
               loss history in the pickle shifts every tensor's offset from save to save
    embedding  torch.save of a sparse embedding table and Adagrad state: scattered rows change
"""

import argparse
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

CONTEXT = 64
BATCH = 8


class LanguageModel(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(256, width)
        self.positions = nn.Parameter(torch.randn(CONTEXT, width) * 0.02)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, width // 64, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 256))
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.normal_(parameter, std=0.02)

    def forward(self, batch: Tensor) -> Tensor:
        """The loss of predicting each row's next bytes."""
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
        hidden = self.tokens(batch[:, :-1]) + self.positions
        for block in self.blocks:
            hidden = block(hidden, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(hidden).flatten(0, 1), batch[:, 1:].flatten())


def text_batches() -> Iterator[Tensor]:
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = torch.frombuffer(bytearray(b"".join(p.read_bytes() for p in sources)), dtype=torch.uint8)
    while True:
        starts = torch.randint(len(text) - CONTEXT - 1, (BATCH, 1))
        yield text[starts + torch.arange(CONTEXT + 1)].long()


def train(
    args: argparse.Namespace,
    name: str,
    optimizer: torch.optim.Optimizer,
    loss: Callable[[], Tensor],
) -> Iterator[tuple[Path, list[float]]]:
    """Train, and yield a fresh folder and the losses so far whenever a save is due."""
    losses: list[float] = []
    for step in range(1, args.saves * args.every + 1):
        optimizer.zero_grad()
        value = loss()
        torch.autograd.backward(value)
        optimizer.step()
        losses.append(value.item())
        if step % args.every == 0:
            folder = args.out / name / f"checkpoint-{step}"
            folder.mkdir(parents=True)
            print(f"{name} step {step} loss {losses[-1]:.3f}", flush=True)
            yield folder, losses


def save_state(
    folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer, losses: list[float]
) -> None:
    state = {"losses": losses, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, folder / "state.pt")


def write_language_workloads(args: argparse.Namespace) -> None:
    model = LanguageModel(args.width, args.layers)
    batches = text_batches()

    def loss() -> Tensor:
        return model.forward(next(batches))

    optimizer = torch.optim.AdamW(model.parameters(), lr=6e-4, fused=True)
    for folder, losses in train(args, "pretrain", optimizer, loss):
        save_state(folder, model, optimizer, losses)

    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=True)
    for folder, _ in train(args, "finetune", optimizer, loss):
        save_file(
            {k: v.bfloat16() for k, v in model.state_dict().items()}, folder / "model.safetensors"
        )

    if args.first_two:
        return
    model.requires_grad_(False)
    model.blocks[-1].requires_grad_(True)
    optimizer = torch.optim.AdamW(model.blocks[-1].parameters(), lr=1e-4, fused=True)
    for folder, losses in train(args, "frozen", optimizer, loss):
        save_state(folder, model, optimizer, losses)


def write_embedding_workload(args: argparse.Namespace) -> None:
    """Click prediction over Zipf-distributed ids, as recommendation models train."""
    rows = 400_000
    table = nn.EmbeddingBag(rows, 32, sparse=True)
    nn.init.normal_(table.weight, std=0.01)
    popularity = (1.0 / torch.arange(1, rows + 1))[torch.randperm(rows)]
    appeal, readout = torch.randn(rows), torch.randn(32)
    optimizer = torch.optim.Adagrad(table.parameters(), lr=0.02, initial_accumulator_value=1e-6)

    def loss() -> Tensor:
        ids = torch.multinomial(popularity, 64 * 16, replacement=True).view(64, 16)
        clicked = (appeal[ids].sum(1) > 0).float()
        return nn.functional.binary_cross_entropy_with_logits(table(ids) @ readout, clicked)

    for folder, losses in train(args, "embedding", optimizer, loss):
        save_state(folder, table, optimizer, losses)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--width", type=int, default=384, help="a multiple of 64")
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--saves", type=int, default=8)
    parser.add_argument("--every", type=int, default=40, help="steps between saves")
    parser.add_argument("--first-two", action="store_true", help="only pretrain and finetune")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    write_language_workloads(args)
    if not args.first_two:
        write_embedding_workload(args)


if __name__ == "__main__":
    main()
