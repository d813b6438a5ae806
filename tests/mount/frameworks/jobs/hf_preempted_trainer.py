"""The Hugging Face Trainer under `ckptfs run`. It resumes from CKPTFS_LATEST, and is deterministic.

It reports each event as a line of JSON. The command line is the same on every machine, so the
test's wishes come by the environment:

LAST_STEP: save at that step, and end.
STEP_SECONDS: how long a step waits, as if for an accelerator.
SAVE_ON_SIGTERM: answer SIGTERM with one more save, rather than die of it.
"""

import hashlib
import json
import os
import signal
import sys
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

DIRECTORY = sys.argv[1]
LATEST = os.environ["CKPTFS_LATEST"]
LAST_STEP = int(os.environ.get("LAST_STEP", -1))
STEP_SECONDS = float(os.environ.get("STEP_SECONDS", 0))


def report(event, step, **more):
    os.write(1, json.dumps({"event": event, "step": step, **more}).encode() + b"\n")


def digest(model, optimizer):
    moments = [state[name] for state in optimizer.state.values() for name in sorted(state)]
    hashed = hashlib.sha256()
    for tensor in [*model.parameters(), *moments]:
        hashed.update(tensor.detach().numpy())
    return hashed.hexdigest()


class Witness(TrainerCallback):
    told_to_stop = False

    def stop(self, *_):
        self.told_to_stop = True

    def on_train_begin(self, args, state, control, model, optimizer, **_):
        if os.environ.get("SAVE_ON_SIGTERM"):
            signal.signal(signal.SIGTERM, self.stop)
        report(
            "began",
            state.global_step,
            digest=digest(model, optimizer),
            files=sorted(os.listdir(LATEST)) if LATEST else [],
            mounted=os.path.ismount(DIRECTORY),
        )

    def on_step_end(self, args, state, control, model, optimizer, **_):
        report("trained", state.global_step, digest=digest(model, optimizer))
        time.sleep(STEP_SECONDS)
        if self.told_to_stop or state.global_step == LAST_STEP:
            control.should_save = control.should_training_stop = True
        if control.should_save:
            report("saving", state.global_step, time=time.monotonic())

    def on_save(self, args, state, control, **_):
        report("saved", state.global_step, time=time.monotonic())


found = get_last_checkpoint(DIRECTORY)
assert (os.path.realpath(found) if found else "") == LATEST, (found, LATEST)

torch.manual_seed(0)
# With dropout, a falling rate and shuffled data, all of a checkpoint bears on the weights.
model = GPT2LMHeadModel(GPT2Config(vocab_size=64, n_positions=8, n_embd=192, n_layer=2, n_head=2))
arguments = TrainingArguments(
    DIRECTORY,
    max_steps=20_000,
    per_device_train_batch_size=2,
    save_steps=4,
    save_total_limit=2,
    logging_strategy="no",
    use_cpu=True,
    report_to="none",
    disable_tqdm=True,
)
rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (40_000, 8))]
trainer = Trainer(model, arguments, train_dataset=rows, callbacks=[Witness()])
trainer.train(resume_from_checkpoint=LATEST or None)
