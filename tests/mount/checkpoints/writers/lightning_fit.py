"""Trains into DIRECTORY/last.ckpt, and is killed while step 3 is being copied over it."""

import os
import signal
import sys

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(256, 256)

    def training_step(self, batch, _):
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def sendfile_or_die(target, source, offset, count, sendfile=os.sendfile):
    if trainer.global_step == 3:
        sendfile(target, source, offset, os.fstat(source).st_size // 2)
        signal.raise_signal(signal.SIGKILL)
    return sendfile(target, source, offset, count)


os.sendfile = sendfile_or_die
saver = lightning.pytorch.callbacks.ModelCheckpoint(
    sys.argv[1], save_last=True, save_top_k=0, every_n_train_steps=1
)
trainer = lightning.Trainer(
    accelerator="cpu", max_steps=4, callbacks=[saver], logger=False, enable_progress_bar=False
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 256)))
