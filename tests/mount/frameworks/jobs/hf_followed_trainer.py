"""The Hugging Face Trainer, which keeps 2 checkpoints and notes in `saved` what each holds."""

import hashlib
import os
import sys
import time

import torch
from evaluator import digest_of
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments

DIRECTORY, SAVES = sys.argv[1], int(sys.argv[2])


class Witness(TrainerCallback):
    def on_save(self, args, state, control, model, **_):
        name = f"checkpoint-{state.global_step}"
        weights = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
        with open(os.path.join(DIRECTORY, name, "optimizer.pt"), "rb") as file:
            moments = hashlib.sha256(file.read()).hexdigest()
        with open("saved", "a") as saved:
            print(name, digest_of(weights), moments, file=saved)
        time.sleep(0.3)  # In place of more steps.


shape = {"vocab_size": 64, "n_positions": 8, "n_embd": 128, "n_layer": 2, "n_head": 2}
model = GPT2LMHeadModel(GPT2Config(**shape, tie_word_embeddings=False))
arguments = TrainingArguments(
    DIRECTORY,
    max_steps=SAVES,
    save_steps=1,
    save_total_limit=2,
    learning_rate=1e-7,
    use_cpu=True,
    report_to="none",
    disable_tqdm=True,
)
data = [{"input_ids": row, "labels": row} for row in torch.randint(64, (4096, 8))]
Trainer(model, arguments, train_dataset=data, callbacks=[Witness()]).train()
