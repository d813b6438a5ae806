"""Orbax's CheckpointManager, with its default of saving in the background."""

import os
import signal
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
from resumable import KEEP, WIDTH, Training, batch, main


@jax.jit
@jax.grad
def gradients(layers, inputs):
    return jnp.mean((jnp.tanh(inputs @ layers[0]) @ layers[1] - inputs) ** 2)


class Manager(Training):
    def __init__(self, run):
        super().__init__(run)
        layers = [jax.random.normal(jax.random.key(i), (WIDTH, 4 * WIDTH)) / 16 for i in range(2)]
        self.state = {"layers": [layers[0], layers[1].T], "step": jnp.array(0)}
        options = ocp.CheckpointManagerOptions(max_to_keep=KEEP)
        self.manager = ocp.CheckpointManager(run, options=options)

    def find(self):
        step = self.manager.latest_step()
        return step and self.run / str(step)

    def train(self, step):
        layers = self.state["layers"]
        layers = jax.tree.map(lambda w, g: w - 1e-3 * g, layers, gradients(layers, batch(step)))
        self.state = {"layers": layers, "step": jnp.array(step)}

    def arrays(self):
        return jax.tree.leaves(self.state)

    def save(self, step):
        assert self.manager.save(step, args=ocp.args.StandardSave(self.state))
        self.manager.wait_until_finished()

    def load(self, path):
        wanted = ocp.args.StandardRestore(self.state)
        self.state = self.manager.restore(int(Path(path).name), args=wanted)
        return int(self.state["step"])

    def arm(self, moment, step):
        if moment != "renaming":
            return super().arm(moment, step)

        def die_before_the_last_rename(event, arguments):
            if event == "os.rename" and Path(arguments[1]) == self.run / str(step):
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(die_before_the_last_rename)


main({"manager": Manager})
