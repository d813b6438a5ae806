"""Random layouts, pauses, rotations and deaths, on a mount with the default settings.

1. No complete save is ever changed, by auto-heal or by `ckptfs heal`.
2. Nor is a living job's save.
3. Nor is a copy or a download that is under way.
4. Once a save has been complete, `latest` never names a mix of steps or a half-written save.
5. From then on, a dead job's own rule finds a whole checkpoint, and has lost no complete one.

CKPTFS_SAVE_SEEDS is the number of runs, and CKPTFS_SEED the first seed.
"""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..harness import machine
from ..harness.cli import ckptfs_json
from .random_copies import Copy
from .random_runs import Run

FIRST = int(os.environ.get("CKPTFS_SEED", 0))
COUNT = int(os.environ.get("CKPTFS_SAVE_SEEDS", 40))
SEEDS_PER_MOUNT = 40  # The life of a test's mount is bounded.
AT_ONCE = 8  # They share their pauses.


def place_of(seed):
    """Each seed has a tree of its own. Some runs are below a number, like that of a Slurm job."""
    owner = str(seed).translate(str.maketrans("0123456789", "ghijklmnop"))
    return f"user_{owner}/4711/work" if seed % 8 == 7 else f"user_{owner}/work"


def failure_of(make, path, seed):
    """Plays one seed. If it fails, returns the story."""
    script = []
    path.mkdir(parents=True)
    with contextlib.ExitStack() as cleanup:  # A job that lives is listed before it is killed.
        try:
            make(path, seed, script).play(cleanup)
        except AssertionError as error:
            listed = ckptfs_json("ls", path)["checkpoints"] if path.is_dir() else []
            states = [f"  {one['path']}: {one['state']}, {one['reason']}" for one in listed]
            names = sorted(str(one.relative_to(path)) for one in path.rglob("*"))
            lines = [f"seed {seed}: {error}", *script, f"left: {' '.join(names)}", "ckptfs ls:"]
            return "\n".join(lines + states)
    return None


@pytest.fixture(scope="module")
def _outcomes():
    return {}


@pytest.fixture
def play(request, new_mount, _outcomes):
    """Plays the test's seed along with the next few that are selected, and keeps their outcomes."""

    def play(make):
        test = request.node
        if test not in _outcomes:
            items = request.session.items
            alike = [item for item in items[items.index(test) :] if item.function is test.function]
            mount = new_mount()
            mount.mount()
            mount._crashed = True  # Writers get killed.
            with ThreadPoolExecutor(AT_ONCE) as pool:
                for item in alike[:SEEDS_PER_MOUNT]:
                    seed = item.callspec.params["seed"]
                    _outcomes[item] = pool.submit(failure_of, make, mount / place_of(seed), seed)
        if failure := _outcomes.pop(test).result():
            pytest.fail(failure, pytrace=False)

    return play


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_run_resumes_and_loses_nothing(play, seed):
    play(Run)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT // 3))
def test_a_copy_is_left_alone(play, seed, tmp_path):
    for program in ("curl", "prlimit", "rsync"):
        machine.need_program(program)
    play(lambda path, seed, script: Copy(path, tmp_path / str(seed), seed, script))
