"""The rules of docs/internals/README.md on what may use what."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TABLE = (ROOT / "docs/internals/README.md").read_text().split("| module | job |")[1]
MODULES = re.findall(r"^\| `(\w+)` \|", TABLE.split("\n\n")[0], re.MULTILINE)
CORE = ("store", "fs", "history")
MOST_FILES = 30


def sources(module):
    folders = ROOT / "src" / module, ROOT / "include/ckptfs" / module
    return [
        path for folder in folders for path in folder.rglob("*") if path.suffix in (".h", ".cc")
    ]


def included(path):
    """The module of each header from another folder, and whether that header is public."""
    for name in re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.MULTILINE):
        if not (path.parent / name).exists():
            yield name.removeprefix("ckptfs/").split("/")[0], name.startswith("ckptfs/")


def test_the_table_lists_every_module():
    assert sorted(MODULES) == sorted(
        path.name for path in (ROOT / "src").iterdir() if path.is_dir()
    )


@pytest.mark.parametrize("module", MODULES)
def test_a_module_uses_only_the_interfaces_of_those_above_it(module):
    above = set(MODULES[: MODULES.index(module)])
    if module in CORE:
        above -= {"blob", "conventions"}
    wrong = [
        (path.name, other)
        for path in sources(module)
        for other, is_public in included(path)
        if other != module and not (is_public and other in above)
    ]
    assert wrong == []


@pytest.mark.parametrize("module", MODULES)
def test_a_folder_is_small_enough_to_read(module):
    folders = [path.parent for path in sources(module)]
    assert [folder for folder in set(folders) if folders.count(folder) > MOST_FILES] == []
