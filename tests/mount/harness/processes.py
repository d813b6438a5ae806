"""Work done by other processes, and by other users."""

import multiprocessing
import subprocess

from .waiting import DEADLINE

OTHER_USER = 54321
OTHER_GROUP = 54322


def race(count, action):
    """Runs action(rank) in that many processes at once. Returns each one's errno, or 0."""
    context = multiprocessing.get_context("fork")
    start = context.Barrier(count)
    outcomes = context.Array("i", [-1] * count)

    def run(rank):
        start.wait(DEADLINE)
        try:
            action(rank)
            outcomes[rank] = 0
        except OSError as error:
            outcomes[rank] = error.errno

    processes = [context.Process(target=run, args=[rank], daemon=True) for rank in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(DEADLINE)
    return list(outcomes)


def errno_in_another_process(action):
    return race(1, lambda _: action())[0]


def succeeds_as_other_user(script, directory):
    """The script must use relative paths: the way to the directory is closed to that user."""
    done = subprocess.run(
        ["sh", "-c", script],
        cwd=directory,
        user=OTHER_USER,
        group=OTHER_GROUP,
        extra_groups=[],
        timeout=DEADLINE,
    )
    return done.returncode == 0
