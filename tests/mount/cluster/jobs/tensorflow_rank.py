"""tensorflow_rank.py RANK RUN STEP ADDRESS...: as dcp_rank.py, with the sharded Saver."""

import os
import sys

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
rank, run, step = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
workers = [f"{address}:2222" for address in sys.argv[4:]]


def weights(step, task):
    return np.random.default_rng([step, task]).standard_normal((1000, 1000), np.float32)


server = v1.train.Server({"worker": workers}, job_name="worker", task_index=rank)
v1.disable_eager_execution()
with tf.device("/job:worker/task:1/cpu:0"):
    done = v1.FIFOQueue(1, tf.int32, shared_name="done")
if rank == 1:
    v1.Session(server.target).run(done.dequeue())
    os._exit(0)

layers = []
for task in range(2):
    with tf.device(f"/job:worker/task:{task}/cpu:0"):
        layers.append(v1.Variable(weights(step, task)))
saver = v1.train.Saver(sharded=True)
session = v1.Session(server.target)
if step > 1:
    saver.restore(session, tf.train.latest_checkpoint(run))
    for task, layer in enumerate(session.run(layers)):
        assert np.array_equal(layer, weights(step - 1, task))
    print("resumed", flush=True)
session.run(v1.global_variables_initializer())
saver.save(session, f"{run}/ckpt", step)
try:
    session.run(done.enqueue(1))
finally:  # The other may be gone before it answers.
    os._exit(0)
