"""Trains in DIRECTORY for 8 steps, saving every 2.

`start` is killed between the weights and the optimizer of step 6. `resume` is a plain resume.
"""

import signal
import sys

import torch
import transformers

directory, mode = sys.argv[1:]


class Announce(transformers.TrainerCallback):
    def on_train_begin(self, args, state, control, **_):
        print(f"starting from step {state.global_step}", flush=True)


def save_or_die(state, path, save=torch.save, **options):
    if str(path).endswith("checkpoint-6/optimizer.pt"):
        signal.raise_signal(signal.SIGKILL)
    save(state, path, **options)


if mode == "start":
    torch.save = save_or_die
config = transformers.GPT2Config(vocab_size=64, n_positions=8, n_embd=16, n_layer=1, n_head=2)
tokens = torch.arange(8)
transformers.Trainer(
    model=transformers.GPT2LMHeadModel(config),
    args=transformers.TrainingArguments(
        directory, max_steps=8, save_steps=2, use_cpu=True, report_to="none", disable_tqdm=True
    ),
    train_dataset=[{"input_ids": tokens, "labels": tokens}] * 64,
    callbacks=[Announce()],
).train(resume_from_checkpoint=mode == "resume")
