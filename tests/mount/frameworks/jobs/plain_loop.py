"""A training loop of one's own. A mode is a file's name, and two of each series are kept."""

import mmap
import os
import signal
import tempfile
from pathlib import Path

import safetensors.torch
import torch
import torch_probes as probes


class CtrlC:
    def __reduce__(self):
        signal.raise_signal(signal.SIGINT)


def fatal_to_read():
    """A tensor in a mapping that has lost its file."""
    with tempfile.TemporaryFile() as file:
        file.truncate(4)
        tensor = torch.frombuffer(mmap.mmap(file.fileno(), 4), dtype=torch.float32)
        file.truncate(0)
    return tensor


def save(state, path, kill):
    if path.suffix == ".safetensors":
        safetensors.torch.save_file(state | ({"zz": fatal_to_read()} if kill else {}), path)
        return
    if kill == "write":
        probes.die_past(500_000)
    torch.save(state | ({"zz": CtrlC()} if kill == "ctrl-c" else {}), path)


def main(options):
    model = probes.layers()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    done = 0
    if options.resume:
        load = torch.load if options.resume.endswith(".pt") else safetensors.torch.load_file
        state = load(options.resume)
        done = int(state.pop("step"))
        for name, weight in model.named_parameters():
            optimizer.state[weight]["momentum_buffer"] = state.pop(f"momentum.{name}").clone()
        model.load_state_dict(state)
        probes.report("resumed", done, model, optimizer)

    os.makedirs(options.directory, exist_ok=True)
    for step in range(done + 1, options.until + 1):
        optimizer.zero_grad()
        probes.loss_at(step, model).backward()
        optimizer.step()
        probes.report("trained", step, model, optimizer)

        state = dict(model.state_dict(), step=torch.tensor(step))
        for name, weight in model.named_parameters():
            state[f"momentum.{name}"] = optimizer.state[weight]["momentum_buffer"]
        path, old = (Path(options.directory, options.mode.format(n)) for n in (step, step - 2))
        save(state, path, options.kill if step == options.until else None)
        if old != path:
            old.unlink(missing_ok=True)


if __name__ == "__main__":
    main(probes.parse_options())
