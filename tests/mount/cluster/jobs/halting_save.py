"""Copies a file under a lock, and waits near its end for its input to close. Exits with errno."""

import fcntl
import sys
from pathlib import Path

data = Path(sys.argv[1]).read_bytes()
try:
    with open(sys.argv[2], "wb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(data[: -(8 << 20)])
        print("halted", flush=True)
        sys.stdin.read()
        file.write(data[-(8 << 20) :])
except OSError as error:
    sys.exit(error.errno)
