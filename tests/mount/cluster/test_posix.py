"""The tests of one mount that need only a folder, on a shared store."""

import importlib
import inspect

from ..fuse.test_coherence import path, writer  # noqa: F401

MODULES = {
    "fs": "attributes copies data directories links locks rename",
    "fuse": "coherence mmap",
}

for room, name in ((room, name) for room, names in MODULES.items() for name in names.split()):
    module = importlib.import_module(f"..{room}.test_{name}", __package__)
    for test_name, test in vars(module).items():
        if test_name.startswith("test_") and "folder" in inspect.signature(test).parameters:
            globals()[f"test_{name}_{test_name.removeprefix('test_')}"] = test
del test
