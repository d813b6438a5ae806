"""A writer that rotates checkpoints, and knows each state that its tree has passed through."""

import os
import threading

from .files import KIB, MIB, noise, opened

DIRECTORY = "a directory"
INTERRUPTED = "an interrupted file"


def content(label, size):
    """Bytes that begin by saying what they are, so that a whole file can be recognised."""
    header = f"{label}:{size}:".encode()
    return header + noise(size - len(header), label)


def observe(root, interrupted):
    """The tree in the form of Rotation.states."""

    def describe(path):
        if path.is_dir():
            return DIRECTORY
        data = path.read_bytes()
        label, size, *_ = [*data[:100].decode("latin-1").split(":"), ""]
        if size == str(len(data)) and data == content(label, len(data)):
            return label
        listed = str(path.relative_to(root)) in interrupted
        return INTERRUPTED if listed else f"{len(data)} torn bytes"

    return {str(path.relative_to(root)): describe(path) for path in root.rglob("*")}


class Rotation(threading.Thread):
    """Saves until an operation fails, or until `stop` is set.

    A state is noted before the call that leads to it, since a call that fails may have taken
    effect. `acknowledged` is the index of the last state known to be durable.
    """

    def __init__(self, root, fsync_every=None, close_is_durable=False):
        super().__init__(daemon=True)
        self.root = root
        self.fsync_every = fsync_every
        self.close_is_durable = close_is_durable
        self.states = [{}]
        self.acknowledged = 0
        self.error = None
        self.stop = threading.Event()

    def run(self):
        step = 0
        try:
            while not self.stop.is_set():
                step += 1
                self._save(step)
        except OSError as error:
            self.error = error

    def _save(self, step):
        staging, final = f"step-{step}.tmp", f"step-{step}"
        self._note({staging: DIRECTORY})
        (self.root / staging).mkdir()
        self._write(f"{staging}/weights", f"weights {step}", 3 * MIB + step)
        self._write(f"{staging}/frozen", f"frozen {step // 4}", MIB)
        self._rename(staging, final)
        fsync = bool(self.fsync_every) and step % self.fsync_every == 0
        self._write("last.ckpt", f"last {step}", 2 * MIB - step, fsync)
        self._replace_while_open("best.ckpt", f"best {step}", MIB + step)
        self._write("latest", final, 40)
        if step > 2:
            for name in ("/weights", "/frozen", ""):
                path = f"step-{step - 2}{name}"
                self._note({path: None})
                (os.unlink if name else os.rmdir)(self.root / path)

    def _note(self, changes):
        state = self.states[-1] | changes
        self.states.append({path: what for path, what in state.items() if what is not None})

    def _write(self, path, label, size, fsync=False):
        if path not in self.states[-1]:
            self._note({path: INTERRUPTED})
        with opened(self.root / path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as file:
            self._fill(file, label, size)
            self._note({path: label})
            if fsync:
                os.fsync(file)
        if fsync or self.close_is_durable:
            self.acknowledged = len(self.states) - 1

    def _replace_while_open(self, path, label, size):
        """As safetensors does: the length first, and the rename before the close."""
        self._note({"tmp": INTERRUPTED})
        with opened(self.root / "tmp", os.O_RDWR | os.O_CREAT | os.O_EXCL) as file:
            os.ftruncate(file, size)
            self._fill(file, label, size)
            self._note({"tmp": label})
            self._rename("tmp", path)

    def _fill(self, file, label, size):
        rest = memoryview(content(label, size))
        while rest:
            rest = rest[os.write(file, rest[: 600 * KIB]) :]

    def _rename(self, source, target):
        moved = {p: what for p, what in self.states[-1].items() if p.split("/")[0] == source}
        arrived = {target + path.removeprefix(source): what for path, what in moved.items()}
        self._note(dict.fromkeys(moved) | arrived)
        os.rename(self.root / source, self.root / target)
