"""TensorFlow's CheckpointManager, and its sharded Saver over two worker processes."""

import subprocess
import sys

import numpy as np
import tensorflow as tf
from resumable import KEEP, WIDTH, Training, batch, die_at_next_entry, main

v1 = tf.compat.v1
WORKERS = ["127.0.0.1:2222", "127.0.0.1:2223"]  # In a network namespace of the job's own.


def initial(seed):
    return np.random.default_rng(seed).standard_normal((WIDTH, WIDTH), np.float32) / 16


def loss_of(inputs, layers):
    return tf.reduce_mean(tf.square(tf.tanh(inputs @ layers[0]) @ layers[1] - inputs))


class Bundles(Training):
    def find(self):
        return tf.train.latest_checkpoint(self.run)

    def arm(self, moment, step):
        if moment != "merging":
            return super().arm(moment, step)
        # With this there already, the next new name is that of the first shard to be moved out.
        (self.run / f"ckpt-{step}_temp").mkdir()
        die_at_next_entry(self.run)


class Manager(Bundles):
    def __init__(self, run):
        super().__init__(run)
        self.layers = [tf.Variable(initial(seed)) for seed in range(2)]
        self.optimizer = tf.keras.optimizers.Adam(1e-5)
        self.optimizer.build(self.layers)
        self.checkpoint = tf.train.Checkpoint(layers=self.layers, optimizer=self.optimizer)
        self.manager = tf.train.CheckpointManager(self.checkpoint, run, max_to_keep=KEEP)

    def train(self, step):
        with tf.GradientTape() as tape:
            loss = loss_of(tf.constant(batch(step)), self.layers)
        self.optimizer.apply(tape.gradient(loss, self.layers), self.layers)

    def arrays(self):
        return [*self.layers, *self.optimizer.variables]

    def save(self, step):
        self.manager.save(step)

    def load(self, path):
        self.checkpoint.restore(path).assert_consumed()
        return int(self.optimizer.iterations.numpy())


def start_worker(index):
    return v1.train.Server({"worker": WORKERS}, job_name="worker", task_index=index)


class ShardedSaver(Bundles):
    """This process is the client and the first worker."""

    def __init__(self, run):
        super().__init__(run)
        subprocess.Popen([sys.executable, __file__, "second-worker"])
        self.server = start_worker(0)
        v1.disable_eager_execution()
        layers = []
        for index in range(2):
            with tf.device(f"/job:worker/task:{index}/cpu:0"):
                layers.append(v1.Variable(initial(index)))
        with tf.device("/job:worker/task:0/cpu:0"):
            self.step = v1.train.get_or_create_global_step()
        self.inputs = v1.placeholder(tf.float32)
        self.update = v1.train.AdamOptimizer(1e-5).minimize(loss_of(self.inputs, layers), self.step)
        self.saver = v1.train.Saver(sharded=True, max_to_keep=KEEP)
        writers = [op for op in v1.get_default_graph().get_operations() if op.type == "SaveV2"]
        assert len({op.device for op in writers}) == len(writers) == 2, writers
        self.session = v1.Session(self.server.target)
        self.session.run(v1.global_variables_initializer())
        if state := tf.train.get_checkpoint_state(run):
            self.saver.recover_last_checkpoints(state.all_model_checkpoint_paths)

    def train(self, step):
        self.session.run(self.update, {self.inputs: batch(step)})

    def arrays(self):
        return self.session.run(v1.global_variables())

    def save(self, step):
        self.saver.save(self.session, str(self.run / "ckpt"), step)

    def load(self, path):
        self.saver.restore(self.session, path)
        return int(self.session.run(self.step))


if sys.argv[1] == "second-worker":
    start_worker(1).join()
main({"manager": Manager, "sharded": ShardedSaver})
