"""The tests of one mount that need only a folder, on a shared store."""

import importlib
import inspect

from ..test_coherence import path, writer  # noqa: F401

MODULES = "attributes coherence copies data directories links locks mmap rename"

for name in MODULES.split():
    module = importlib.import_module(f"..test_{name}", __package__)
    for test_name, test in vars(module).items():
        if test_name.startswith("test_") and "folder" in inspect.signature(test).parameters:
            globals()[f"test_{name}_{test_name.removeprefix('test_')}"] = test
del test
