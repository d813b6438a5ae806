"""The Hugging Face Trainer, on a whole model or, in the mode `lora`, on a PEFT adapter."""

import importlib.util
import os

import torch
import torch_probes as probes
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

if importlib.util.find_spec("peft"):
    import peft


def arm(kill, model):
    match kill:
        case "weights":
            probes.die_past(50_000)
        case "optimizer":  # Adam's state is twice the weights.
            probes.die_past(6 * sum(one.numel() for one in model.parameters() if one.requires_grad))
        case "state":
            probes.before("open", "trainer_state.json", probes.die)
        case "rotation":
            probes.before("os.rmdir", "", probes.die)


class Probe(TrainerCallback):
    def __init__(self, kill):
        self.kill = kill

    def on_train_begin(self, args, state, control, model, optimizer, **_):
        if state.global_step:
            probes.report("resumed", state.global_step, model, optimizer)

    def on_step_end(self, args, state, control, model, optimizer, **_):
        probes.report("trained", state.global_step, model, optimizer)
        if state.global_step == args.max_steps:
            arm(self.kill, model)


def main(options):
    torch.manual_seed(0)
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=64, n_positions=8, n_embd=128, n_layer=1, n_head=2)
    )
    if options.mode == "lora":
        lora = peft.LoraConfig(r=64, target_modules=["c_attn", "c_fc"], fan_in_fan_out=True)
        model = peft.get_peft_model(model, lora)
    if options.logs:
        os.environ["TENSORBOARD_LOGGING_DIR"] = options.logs
    arguments = TrainingArguments(
        options.directory,
        max_steps=options.until,
        save_steps=1,
        save_total_limit=2,
        logging_steps=1,
        lr_scheduler_type="constant",
        use_cpu=True,
        report_to="tensorboard" if options.logs else "none",
        disable_tqdm=True,
    )
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (200, 8))]
    trainer = Trainer(model, arguments, train_dataset=rows, callbacks=[Probe(options.kill)])
    resume = options.resume
    if resume == "last":  # As the library's example scripts do.
        resume = get_last_checkpoint(options.directory)
    trainer.train(resume_from_checkpoint=resume)


if __name__ == "__main__":
    main(probes.parse_options())
