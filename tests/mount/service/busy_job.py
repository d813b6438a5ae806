"""Changes a directory in every way until its stdin closes, and checks each outcome.

No request may fail, be lost or be carried out twice, whenever the daemon dies.
"""

import itertools
import os
import select
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.mount.harness.syscalls import EXCHANGE, NOREPLACE, renameat2


def rounds():
    return itertools.takewhile(lambda _: not select.select([0], [], [], 0)[0], itertools.count())


def names(folder):
    for turn in rounds():
        directory, text = folder / "directory", str(turn)
        directory.mkdir()
        with open(directory / "a", "x") as file:
            file.write(text)
        os.link(directory / "a", directory / "b")
        os.symlink("a", directory / "c")
        os.setxattr(directory / "a", "user.turn", b"1", os.XATTR_CREATE)
        os.removexattr(directory / "a", "user.turn")
        renameat2(directory / "b", directory / "d", NOREPLACE)
        assert (directory / "d").read_text() == text
        assert sorted(os.listdir(directory)) == ["a", "c", "d"]
        for name in "acd":
            (directory / name).unlink()
        directory.rmdir()


def exchanges(folder):
    for name in "01":
        (folder / name).write_text(name)
    inodes = [(folder / name).stat().st_ino for name in "01"]
    for _ in rounds():
        renameat2(folder / "0", folder / "1", EXCHANGE)
        inodes.reverse()
        listed = {entry.name: entry.inode() for entry in os.scandir(folder)}
        assert [listed["0"], listed["1"]] == inodes


def overwrites(folder):
    for turn in rounds():
        text = f"{turn}\n" * 3000
        (folder / "state.json").write_text(text)
        assert (folder / "state.json").read_text() == text


def appends(folder):
    with open(folder / "train.log", "ab", buffering=0) as log:
        lines = 0
        for turn in rounds():
            log.write(b"%d\n" % turn)
            lines += 1
            if turn % 500 == 0:
                os.fsync(log.fileno())
    assert (folder / "train.log").read_text().split() == [str(line) for line in range(lines)]


if __name__ == "__main__":
    works = names, exchanges, overwrites, appends
    folders = [Path(sys.argv[1], work.__name__) for work in works]
    for folder in folders:
        folder.mkdir()
    with ThreadPoolExecutor(len(works)) as pool:
        running = [pool.submit(work, folder) for work, folder in zip(works, folders, strict=True)]
        print("running", flush=True)
        for one in running:
            one.result()
