import os
import time

# Seconds. Far more than anything takes, so that only a hang reaches it.
DEADLINE = int(os.environ.get("CKPTFS_DEADLINE", 60))


def wait_until(condition, what):
    """Returns the first true value that `condition` gives."""
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {DEADLINE} s for {what}")
        time.sleep(0.02)
    return value
