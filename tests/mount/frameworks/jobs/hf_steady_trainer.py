"""The Hugging Face Trainer with a TensorBoard log, which trains until the file `stop` exists.

It resumes after a save that fails, as a batch system would have it do. Any other error ends it.
"""

import json
import os
import sys
import traceback

import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments

DIRECTORY = sys.argv[1]
saved, logged = [], set()


class Witness(TrainerCallback):
    def on_log(self, args, state, control, logs, **_):
        if "loss" in logs:
            logged.add(state.global_step)

    def on_step_end(self, args, state, control, **_):
        control.should_training_stop = os.path.exists("stop")

    def on_save(self, args, state, control, model, optimizer, **_):
        path = f"{DIRECTORY}/checkpoint-{state.global_step}"
        for name, tensor in load_file(f"{path}/model.safetensors").items():
            assert torch.equal(tensor, model.state_dict()[name])
        moments = torch.load(f"{path}/optimizer.pt")["state"]
        for number, moment in optimizer.state_dict()["state"].items():
            assert torch.equal(moments[number]["exp_avg_sq"], moment["exp_avg_sq"])
        saved.append(path)
        open("running", "w").close()


def train():
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=64, n_positions=8, n_embd=256, n_layer=2, n_head=2)
    )
    arguments = TrainingArguments(
        DIRECTORY,
        max_steps=10**6,
        save_steps=4,
        save_total_limit=3,
        logging_steps=1,
        use_cpu=True,
        report_to="tensorboard",
        disable_tqdm=True,
    )
    data = [{"input_ids": row, "labels": row} for row in torch.randint(64, (4096, 8))]
    trainer = Trainer(model, arguments, train_dataset=data, callbacks=[Witness()])
    trainer.train(resume_from_checkpoint=saved[-1] if saved else None)


os.environ["TENSORBOARD_LOGGING_DIR"] = f"{DIRECTORY}/logs"
failed = 0
while True:
    try:
        train()
        break
    except Exception as error:
        if "_save_checkpoint" not in [at.name for at in traceback.extract_tb(error.__traceback__)]:
            raise
        failed += 1
log = EventAccumulator(f"{DIRECTORY}/logs", {"scalars": 0}, purge_orphaned_data=False).Reload()
assert {event.step for event in log.Scalars("train/loss")} >= logged
print(json.dumps({"saves": len(saved), "failed_saves": failed, "steps": len(logged)}))
