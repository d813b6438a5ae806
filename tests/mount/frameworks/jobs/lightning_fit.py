"""Lightning with ModelCheckpoint. The modes `copy` and `link` are those of save_last.

`buffer` saves as Lightning did before it used fsspec's transactions: one write, in place.
"""

import io
import os

import fsspec
import lightning
import torch
import torch_probes as probes
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins import TorchCheckpointIO


class OneWrite(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint, path, storage_options=None):
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        with fsspec.open(path, "wb") as file:
            file.write(buffer.getvalue())


def arm(kill, step, size):
    def die_halfway():
        probes.die_past(size // 2)

    match kill:
        case "staging":
            die_halfway()
        case "numbered":
            probes.before("open", f"step={step}.ckpt", die_halfway)
        case "last":
            probes.before("open", "last.ckpt", die_halfway)
        case "rename":
            probes.before("os.rename", f"step={step}.ckpt", probes.die)
        case "unlink":
            probes.before("os.remove", "last.ckpt", probes.die)
        case "symlink":
            probes.before("os.symlink", "last.ckpt", probes.die)


class Model(lightning.LightningModule):
    def __init__(self, options):
        super().__init__()
        self.options = options
        self.layers = probes.layers(1024 if options.mode == "buffer" else 256)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-5)

    def on_train_start(self):
        if self.trainer.ckpt_path:
            probes.report("resumed", self.global_step, self, self.trainer.optimizers[0])

    def training_step(self, *_):
        loss = probes.loss_at(self.global_step, self.layers)
        self.log("loss", loss)
        self.log("score", float(self.global_step))
        return loss

    def optimizer_step(self, epoch, index, optimizer, closure):
        step = self.global_step + 1
        super().optimizer_step(epoch, index, optimizer, closure)
        probes.report("trained", step, self, self.trainer.optimizers[0])
        if step == self.options.until:
            arm(self.options.kill, step, 12 * sum(one.numel() for one in self.parameters()))


def main(options):
    saver = ModelCheckpoint(
        options.directory,
        monitor="score",
        mode="max",
        save_top_k=2,
        save_last="link" if options.mode == "link" else True,
        every_n_train_steps=1,
    )
    lightning.Trainer(
        accelerator="cpu",
        max_steps=options.until,
        callbacks=[saver],
        plugins=[OneWrite()] if options.mode == "buffer" else [],
        logger=TensorBoardLogger(options.logs, flush_secs=1) if options.logs else False,
        default_root_dir=os.getcwd(),
        log_every_n_steps=1,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(Model(options), torch.utils.data.DataLoader(range(100)), ckpt_path=options.resume)


if __name__ == "__main__":
    main(probes.parse_options())
