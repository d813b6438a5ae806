"""DLIO 2.0.0 puts all its checkpoints in one folder, as KIND-EPOCH-STEP-RANK.pt."""

import pytest

from . import formats
from .commands import changes, heal, latest, tree
from .replay import DIE, half_of, replay, write


def save(epoch, step):
    return [
        write(f"{kind}-{epoch}-{step}-{rank}.pt", formats.torch_zip(step))
        for rank in range(2)
        for kind in ("model", "optimizer", "layer-0", "layer-1")
    ]


@pytest.mark.parametrize("torn", [False, True])
@pytest.mark.parametrize("done", [1, 4, 7])
def test_a_save_is_all_kinds_of_all_ranks(work, done, torn):
    replay(work, [*save(1, 9), *save(1, 10)])
    good, cut = tree(work), save(2, 9)
    replay(work, [*cut[:done], *([half_of(cut[done])] if torn else []), DIE])
    assert latest(work) == "model-1-10-0.pt"
    assert changes(heal(work)) == [("removed", "*-2-9-*.pt")]
    assert tree(work) == good


@pytest.mark.parametrize(
    "names",
    [
        ["model-1-1-0", "model-1-1-1", "model-1-2-0"],
        ["model-1-0-0", "optimizer-1-0-0", "model-1-0-1", "model-1-1-0"],
        ["model-2025-11-29", "optimizer-2025-11-29", "model-2025-11-30", "model-2025-12-10"],
    ],
)
def test_releases_and_dates_are_no_ranks(work, names):
    replay(work, [write(f"{name}.pt", formats.torch_zip(1)) for name in names])
    assert latest(work) == f"{names[-1]}.pt"
    assert heal(work)["actions"] == []
