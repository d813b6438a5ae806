"""DeepSpeed's fast writer closes a file after its aligned part, and reopens it for the tail."""

import pytest

from . import formats
from .commands import changes, heal, latest
from .replay import DIE, mkdir, replay, write

CONTENTS = {
    "zip": lambda rank, count: formats.torch_zip,
    "legacy": lambda rank, count: formats.torch_legacy,
    "share": formats.torch_piece,
}


def save(step, kind, count):
    operations = [mkdir(f"global_step{step}")]
    for rank in range(count):
        path = f"global_step{step}/mp_rank_00_model_states.pt-{rank}.{count}"
        data = CONTENTS[kind](rank, count)(step)
        aligned = (len(data) - 1) // 512 * 512
        operations += [
            write(path, data[:aligned], "no_truncate"),
            write(path, data[aligned:], "append"),
        ]
    return operations


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("kind", CONTENTS)
def test_a_file_that_lacks_its_tail_is_not_whole(work, kind, count):
    replay(work, [*save(1, kind, count), *save(2, kind, count)[:-1], DIE])
    assert latest(work) == "global_step1"
    assert changes(heal(work)) == [("removed", "global_step2")]
