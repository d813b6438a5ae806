"""accelerate's save_state and load_state.

The mode `numbered` has automatic naming with total_limit=1, which deletes the only checkpoint
before it saves the next. The mode `in_place` saves to one directory again and again.
"""

import itertools
import os
from pathlib import Path

import torch
import torch_probes as probes
from accelerate import Accelerator
from accelerate.utils import ProjectConfiguration


class Progress:
    step = 0

    def state_dict(self):
        return {"step": self.step}

    def load_state_dict(self, state):
        self.step = state["step"]


def arm(kill, accelerator, model):
    weight_bytes = 4 * sum(one.numel() for one in model.parameters())
    removals = itertools.count(1)
    match kill:
        case "inside_rotation":
            probes.before("os.remove", "", lambda: next(removals) == 3 and probes.die())
        case "before_rmdir":
            probes.before("os.rmdir", "", probes.die)
        case "before_mkdir":
            probes.before("os.mkdir", f"checkpoint_{accelerator.save_iteration}", probes.die)
        case "before_weights":
            accelerator.register_save_state_pre_hook(lambda *_: probes.die())
        case "inside_weights":
            probes.die_past(weight_bytes // 2)
        case "before_optimizer":
            probes.before_saving("optimizer.bin", probes.die)
        case "inside_optimizer":  # Adam's state is twice the weights.
            probes.die_past(weight_bytes * 3 // 2)
        case "before_random_states":
            probes.before_saving("random_states_0.pkl", probes.die)
        case "before_custom_state":
            probes.before_saving("custom_checkpoint_0.pkl", probes.die)


def main(options):
    numbered = options.mode == "numbered"
    project = ProjectConfiguration(
        options.directory, automatic_checkpoint_naming=numbered, total_limit=1
    )
    accelerator = Accelerator(cpu=True, project_config=project)
    model = probes.layers()
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters(), lr=1e-5))
    progress = Progress()
    accelerator.register_for_checkpointing(progress)

    saves = Path(options.directory, "checkpoints" if numbered else "state")
    place = None if numbered else saves
    if options.resume and saves.is_dir() and os.listdir(saves):
        accelerator.load_state(place)
        project.iteration = progress.step
        probes.report("resumed", progress.step, model, optimizer)

    while progress.step < options.until:
        progress.step += 1
        optimizer.zero_grad()
        accelerator.backward(probes.loss_at(progress.step, model))
        optimizer.step()
        probes.report("trained", progress.step, model, optimizer)
        if progress.step == options.until:
            arm(options.kill, accelerator, model)
        accelerator.save_state(place)


if __name__ == "__main__":
    main(probes.parse_options())
