"""Trainers that nobody has seen: what their saves hold, and where they resume from."""

import dataclasses
import io
import json
import os
import pickle
import random
import re
import struct
import zipfile


def _zip(label, noise):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), pickle.dumps(label, protocol=2))
        archive.writestr(zipfile.ZipInfo("archive/data/0"), noise)
    return buffer.getvalue()


def _safetensors(label, noise):
    tensor = {"dtype": "U8", "shape": [len(noise)], "data_offsets": [0, len(noise)]}
    header = json.dumps({"__metadata__": {"label": label}, "w": tensor}).encode()
    return struct.pack("<Q", len(header)) + header + noise


# By extension. Nothing in the bytes of any other file shows whether it is whole.
FRAMED = {
    ".pt": _zip,
    ".pth": _zip,
    ".ckpt": _zip,
    ".safetensors": _safetensors,
    ".json": lambda label, _: json.dumps({"label": label, "loss": [0.5] * 9}).encode(),
}


def is_framed(path):
    return os.path.splitext(path)[1] in FRAMED


def content(path, label):
    """It begins with the label, and its size varies from one save to the next."""
    chance = random.Random(f"{label} {path}")
    noise = chance.randbytes(chance.randrange(6_000, 40_000))
    extension = os.path.splitext(path)[1]
    if extension in FRAMED:
        return FRAMED[extension](label, noise)
    return f"{label}\n".encode() + (noise if extension == ".bin" else b"")


def read(path):
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclasses.dataclass(eq=False)
class Save:
    step: int
    label: str
    name: str  # What a pointer calls it.
    directory: str | None
    ranks: dict  # The writer of each member, by its path in the run.
    closing: str | None  # Rank 0 writes it once all the others are done.
    size: tuple  # Differs only if the layout has shrunk.

    def __post_init__(self):
        paths = [*self.ranks, *filter(None, [self.closing])]
        self.files = {path: content(path, self.label) for path in paths}

    def is_whole(self, run):
        return all(read(run / path) == data for path, data in self.files.items())

    def is_called(self, path):
        """By its directory, or by any part of it."""
        if self.directory:
            return f"{path}/".startswith(f"{self.directory}/")
        return path == "." or path in self.files


@dataclasses.dataclass
class Layout:
    directory: str | None  # "{}" stands for the step, here or in `file`.
    file: str  # A member's name, around "{stem}".
    stems: list
    extension: str
    shards: str | None  # Of the first stem, or of each if they are by rank.
    ranks: int
    subdirectories: bool
    closing: str | None
    pointer: str | None
    pointer_is_link: bool
    staging: str | None  # "file" or "directory"
    rotation: str | None  # "before" or "after"
    keep: int
    stride: int

    @classmethod
    def draw(cls, chance):
        pick = chance.choice
        numbered, in_directory = chance.random() < 0.65, chance.random() < 0.6
        directory, file = None, "{stem}"
        if in_directory and numbered:
            directory = pick(["step-{}", "iter_{:07}", "snap{}", "ckpt.{}", "{}", "epoch={}"])
        elif in_directory:
            directory = pick(["checkpoint", "last", "saved", "hibernation"])
        elif numbered:
            file = pick(["{stem}_{}", "{stem}-step{:06}", "{:05}_{stem}", "epoch{}.{stem}"])
        stems = [pick(["model", "weights", "generator", "actor", "brain"])]
        stems += chance.sample(["optimizer", "critic", "moments", "rng_state"], pick([0, 1, 1, 2]))
        shards = pick([None, None, None, "_rank{k}", ".shard{k:02}", "-{n:05}-of-{m:05}"])
        extensions = [".pt", ".pth", ".ckpt", ".safetensors"]
        closings = ["manifest.json", "meta.json", "DONE"] if in_directory else ["meta.json"]
        pointers = ["latest", "latest.txt", "last_checkpoint"]
        pointer = pick([None, None, None, *pointers]) if numbered else None
        stagings = [None, None, None, "file", "directory" if in_directory and numbered else None]
        return cls(
            directory=directory,
            file=file,
            stems=stems,
            extension=pick(extensions + [".bin"] * (stems[0] in ("model", "weights"))),
            shards=shards,
            ranks=pick([2, 3, 4]) if shards else 1,
            subdirectories=in_directory and chance.random() < 0.3,
            closing=pick([None] * 3 + closings),
            pointer=pointer,
            pointer_is_link=pointer == "latest" and chance.random() < 0.6,
            staging=pick(stagings),
            rotation=pick([None, "before", "after"]) if numbered else None,
            keep=pick([1, 2]),
            stride=pick([1, 5, 100]),
        )

    def __str__(self):
        return ", ".join(f"{key}={value}" for key, value in vars(self).items() if value)

    def save(self, step, serial):
        directory = self.directory and self.directory.format(step)

        def path(stem, extension, subdirectory=None):
            name = self.file.format(step, stem=stem) + extension
            return "/".join(filter(None, [directory, subdirectory, name]))

        ranks = {}
        for stem in self.stems:
            sharded = self.shards and (stem == self.stems[0] or "-of-" not in self.shards)
            for k in range(self.ranks if sharded else 1):
                shard = self.shards.format(k=k, n=k + 1, m=self.ranks) if sharded else ""
                ranks[path(stem + shard, self.extension, self.subdirectories and stem)] = k
        closing = self.closing and path(*os.path.splitext(self.closing))
        name, size = directory or next(iter(ranks)), (len(self.stems), self.ranks)
        return Save(step, f"step {step}, save {serial}", name, directory, ranks, closing, size)

    def step_in(self, name):
        """Of an entry of the run, or None if it is no part of a save with a number."""
        stem = "" if self.directory else r"\.\w+"
        pattern = re.escape(re.sub(r"\{(:\d+)?\}", "@", self.directory or self.file))
        pattern = pattern.replace("@", r"(\d+)").replace(r"\{stem\}", r"[a-zA-Z].*")
        match = re.fullmatch(pattern + stem, name)
        if match and match.groups() and not name.endswith(".tmp"):
            return int(match[1])
        return None

    def steps_in(self, run):
        return {self.step_in(name) for name in os.listdir(run)} - {None}

    def resume(self, run, saves):
        """The whole save that a restarted job would load, or None if it would fail to."""
        if self.pointer and os.path.lexists(run / self.pointer):
            pointer = run / self.pointer
            target = os.readlink(pointer) if self.pointer_is_link else pointer.read_text().strip()
            saves = [save for save in saves if save.is_called(target)]
        elif steps := self.steps_in(run):
            saves = [save for save in saves if save.step == max(steps)]
        return next((save for save in reversed(saves) if save.is_whole(run)), None)
