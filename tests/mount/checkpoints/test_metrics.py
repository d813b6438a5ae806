"""Names that carry a metric, as Keras's and Lightning's ModelCheckpoint make them."""

from . import formats as f
from .commands import heal, latest
from .replay import replay, write


def test_a_metric_may_change_its_sign(work):
    for step, loss in enumerate([0.25, -0.5, 0.75], 1):
        name = f"epoch={step}-loss={loss}.keras"
        replay(work, [write(name, f.keras_zip(step))])
        assert latest(work) == name
        assert heal(work)["actions"] == []
