"""paddle.save, and fleet's numbered checkpoints."""

import json
from pathlib import Path

import paddle
from paddle.base.incubate.checkpoint.checkpoint_saver import (
    CheckpointSaver,
    PaddleModel,
    SerializableBase,
)
from paddle.distributed.fleet.utils import LocalFS
from paddle.incubate.distributed.fleet.collective import fleet
from resumable import KEEP, WIDTH, Training, batch, die_at_byte, main


class Pickles(Training):
    """Weights and the optimizer's state, side by side under one stem."""

    def __init__(self, run):
        super().__init__(run)
        paddle.seed(0)
        self.model = paddle.nn.Sequential(*(paddle.nn.Linear(WIDTH, WIDTH) for _ in range(2)))
        self.optimizer = paddle.optimizer.Adam(1e-5, parameters=self.model.parameters())
        self.train(0)  # The optimizer has no state before its first step.

    def find(self):
        return None

    def train(self, step):
        inputs = paddle.to_tensor(batch(step))
        paddle.nn.functional.mse_loss(self.model(inputs), inputs).backward()
        self.optimizer.step()
        self.optimizer.clear_grad()

    def arrays(self):
        return [*self.model.state_dict().values(), *self.optimizer.state_dict().values()]

    def save(self, step):
        paddle.save(self.model.state_dict(), f"{self.run}/step-{step}.pdparams")
        paddle.save(self.optimizer.state_dict(), f"{self.run}/step-{step}.pdopt")
        for old in self.run.glob(f"step-{step - KEEP}.*"):
            old.unlink()

    def load(self, path):
        self.model.set_state_dict(paddle.load(path))
        self.optimizer.set_state_dict(paddle.load(str(Path(path).with_suffix(".pdopt"))))
        return int(Path(path).stem.removeprefix("step-"))

    def arm(self, moment, step):
        # The weights take 2 layers' worth of bytes, and Adam's state takes 4.
        die_at_byte({"weights": 1, "optimizer": 3}[moment] * 4 * WIDTH * WIDTH)


class Status(SerializableBase):
    step = 0

    def serialize(self, path):
        Path(path, "fleet_train_status").write_text(json.dumps({"step": self.step}))

    def deserialize(self, path):
        self.step = json.loads(Path(path, "fleet_train_status").read_text())["step"]


class Fleet(Training):
    """Needs FLAGS_enable_pir_api=0."""

    def __init__(self, run):
        super().__init__(run)
        paddle.enable_static()
        paddle.seed(0)
        inputs = paddle.static.data("inputs", [None, WIDTH])
        outputs = paddle.static.nn.fc(paddle.static.nn.fc(inputs, WIDTH), WIDTH)
        paddle.optimizer.Adam(1e-5).minimize(paddle.nn.functional.mse_loss(outputs, inputs))
        self.program = paddle.static.default_main_program()
        self.executor = paddle.static.Executor(paddle.CPUPlace())
        self.executor.run(paddle.static.default_startup_program())
        self.status, self.files = Status(), LocalFS()
        self.saver = CheckpointSaver(self.files)

    def find(self):
        return self.saver.get_checkpoint_no(str(self.run)) and self.run

    def train(self, step):
        self.executor.run(self.program, feed={"inputs": batch(step)})
        self.status.step = step

    def arrays(self):
        names = sorted(one.name for one in self.program.list_vars() if one.persistable)
        return [paddle.static.global_scope().find_var(name).get_tensor() for name in names]

    def arguments(self):
        return self.executor, str(self.run), 0, self.status, self.files, self.program

    def save(self, step):
        fleet.save_checkpoint(*self.arguments())
        # Fleet's own remain_all_checkpoint=False calls a method that Paddle does not have.
        for old in self.saver.get_checkpoint_no(str(self.run))[:-KEEP]:
            self.files.delete(f"{self.run}/__paddle_checkpoint__.{old}")

    def load(self, path):
        if path == self.run:
            fleet.load_checkpoint(*self.arguments())
        else:
            parts = [PaddleModel(self.executor, self.program), self.status]
            number = int(path.rpartition(".")[2])
            self.saver.load_checkpoint(str(self.run), parts, 0, checkpoint_no=number)
        return self.status.step


main({"pickles": Pickles, "fleet": Fleet})
