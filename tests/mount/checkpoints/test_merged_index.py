"""TensorFlow 2.22 writes the merged index straight to its final name, and can be killed there."""

import pytest

from . import formats as f
from .commands import heal, latest, tree
from .layouts import LAYOUTS
from .replay import DIE, half_of, replay, write


@pytest.mark.parametrize("content", [b"", f.tensorflow_index(3)], ids=["empty", "half"])
def test_a_torn_index_closes_no_checkpoint(work, content):
    layout = LAYOUTS["tensorflow"]
    replay(work, layout.saves(1, 2))
    good = tree(work)
    operations = layout.saves(3)
    merged = next(i for i, one in enumerate(operations) if one[1].startswith("ckpt-3.index"))
    replay(work, [*operations[:merged], half_of(write("ckpt-3.index", content)), DIE])
    assert latest(work) == "ckpt-2"
    heal(work)
    assert tree(work) == good
