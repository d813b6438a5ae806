"""Fine-tune the pretrained distilgpt2 with HF Trainer, and keep its ordinary checkpoints.

Downloads the model and nothing else: the text is the Python standard library's source. Weights
and AdamW's state are fp32. The learning rate is constant, since Trainer's default decays to zero
within the run, which would make the last deltas unusually small.
"""

import argparse
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

MODEL = "distilbert/distilgpt2"
CONTEXT = 64
BATCH = 4
STEPS_BETWEEN_SAVES = 8


@dataclass(frozen=True)
class Method:
    saves: int
    learning_rate: float


METHODS = {"full": Method(saves=5, learning_rate=5e-5), "lora": Method(saves=8, learning_rate=2e-4)}


def examples(tokenizer: Any) -> list[dict[str, list[int]]]:
    """A piece from the middle of each module, where there is code rather than a licence."""
    rows = []
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        text = path.read_text(encoding="utf-8")
        tokens = tokenizer(text[len(text) // 2 :][:1000])["input_ids"]
        rows += [tokens[start : start + CONTEXT] for start in range(0, len(tokens), CONTEXT)]
    return [{"input_ids": row, "labels": row} for row in rows if len(row) == CONTEXT]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    method = METHODS[args.method]
    torch.set_num_threads(1)
    torch.manual_seed(0)

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    if args.method == "lora":
        adapter = LoraConfig(task_type="CAUSAL_LM", r=16, lora_alpha=32, fan_in_fan_out=True)
        model = get_peft_model(model, adapter)
    settings = TrainingArguments(
        output_dir=str(args.out),
        max_steps=method.saves * STEPS_BETWEEN_SAVES,
        save_steps=STEPS_BETWEEN_SAVES,
        logging_steps=STEPS_BETWEEN_SAVES,
        per_device_train_batch_size=BATCH,
        learning_rate=method.learning_rate,
        lr_scheduler_type="constant",
        use_cpu=True,
        report_to="none",
        disable_tqdm=True,
    )
    Trainer(model=model, args=settings, train_dataset=examples(tokenizer)).train()


if __name__ == "__main__":
    main()
