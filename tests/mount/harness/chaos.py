"""Ends a mount's daemons at random moments."""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor


def end_daemon(mount, how):
    mount.kill_daemon() if how == "kill" else mount.restart()


@contextlib.contextmanager
def daemons_ending(mount, how, times, longest_life=0.3):
    """Yields a function that tells whether there are more to come."""
    done = threading.Event()

    def run():
        moments = random.Random(times)
        for turn in range(times):
            # A long row of short lives would be given up on.
            time.sleep(0.25 if turn % 10 == 9 else moments.uniform(0, longest_life))
            if done.is_set():
                return
            end_daemon(mount, how)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield lambda: not running.done()
        finally:
            done.set()
            running.result()
