"""Keras's `model.save` and `save_weights`. A mode is the name that it saves under."""

import functools

import keras
from resumable import KEEP, WIDTH, Training, batch, main

NAMES = ["model-{}.keras", "model.keras", "model-{}.weights.h5"]


class Keras(Training):
    def __init__(self, name, run):
        super().__init__(run)
        self.name = name
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Dense(WIDTH, "tanh") for _ in range(2)]
        self.model = keras.Sequential([keras.Input([WIDTH]), *layers])
        self.model.compile(keras.optimizers.Adam(1e-5), keras.losses.MeanSquaredError())
        self.model.optimizer.build(self.model.trainable_variables)

    def find(self):
        return None

    def train(self, step):
        self.model.train_on_batch(batch(step), batch(step))

    def arrays(self):
        return [*self.model.weights, *self.model.optimizer.variables]

    def save(self, step):
        save = self.model.save_weights if ".weights." in self.name else self.model.save
        save(self.run / self.name.format(step))
        if "{}" in self.name:
            (self.run / self.name.format(step - KEEP)).unlink(missing_ok=True)

    def load(self, path):
        if ".weights." in self.name:
            self.model.load_weights(path)
        else:
            self.model = keras.saving.load_model(path)
        return int(self.model.optimizer.iterations.numpy())


class Legacy(Keras):
    """Keras cannot go on training with an optimizer from a whole-model .h5, on any filesystem. So
    this uses one that has no state, and keeps the step in the model's name."""

    def __init__(self, run):
        super().__init__("model.h5", run)
        self.compile()

    def compile(self):
        self.model.compile(keras.optimizers.SGD(1e-3), keras.losses.MeanSquaredError())

    def arrays(self):
        return self.model.weights

    def save(self, step):
        self.model.name = str(step)
        super().save(step)

    def load(self, path):
        self.model = keras.saving.load_model(path, compile=False)
        self.compile()
        return int(self.model.name)


main({name: functools.partial(Keras, name) for name in NAMES} | {"model.h5": Legacy})
