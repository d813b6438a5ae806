"""One process of a job. It does each operation that it reads from stdin, and answers with a line.

It imports only built-in modules, so that it starts fast under emulation too.
"""

import marshal
import os
import sys

files = {}


def link(path, target):
    os.symlink(target, path)


def begin(path, mode="wb"):
    files[path] = open(path, mode, buffering=0)  # noqa: SIM115


def fail():
    """As `with open(...)` does, an exception closes the files on its way out."""
    for file in files.values():
        file.close()
    sys.exit(1)


OPERATIONS = {
    "mkdir": lambda path: os.makedirs(path, exist_ok=True),
    "open": begin,
    "write": lambda path, data: files[path].write(data),
    "close": lambda path: files.pop(path).close(),
    "rename": os.replace,
    "link": link,
    "unlink": os.unlink,
    "rmdir": os.rmdir,
    "exception": fail,
    "exit": sys.exit,
}

while True:
    name, *arguments = marshal.load(sys.stdin.buffer)
    try:
        OPERATIONS[name](*arguments)
        print(flush=True)
    except OSError as error:
        print(error, flush=True)
