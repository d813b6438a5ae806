"""fsspec stages a save under a name from Python's tempfile, wherever TMPDIR says."""

import pytest

from . import formats
from .commands import heal, latest
from .replay import DIE, mkdir, replay, write


@pytest.mark.parametrize("staged", ["run/tmp9k_3xv7j", "run/tmpabcdefgh.ckpt", "tmp/tmpxytssqrh"])
def test_latest_prefers_any_other_name_and_heal_keeps_it(work, staged):
    saves = [write("run/best.ckpt", formats.torch_zip(1)), write(staged, formats.torch_zip(2))]
    replay(work, [mkdir("run"), mkdir("tmp"), *saves, DIE])
    assert latest(work) == "run/best.ckpt"
    assert heal(work)["actions"] == []
    (work / "run/best.ckpt").unlink()
    assert latest(work) == staged
