"""Environments of conda-forge packages, pinned by name, version and build.

environments.py install NAME PREFIX
environments.py pin [NAME...]

It runs on the machine's own Python, which may be as old as 3.8.
"""

from __future__ import annotations

import asyncio
import fcntl
import os
import sys
from configparser import ConfigParser
from pathlib import Path

from rattler import Gateway, GenericVirtualPackage, PackageName, Platform, Version, install, solve

CHANNELS = ["conda-forge"]
PLATFORM = Platform.current()
PLATFORMS = [PLATFORM, Platform("noarch")]
WANTED = Path(__file__).with_name("conda") / "wanted.ini"
PINNED = WANTED.with_name(f"{PLATFORM}.ini")
# Packages are chosen for the oldest system that the program supports, and not for this one.
OLDEST_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}


def read_lists(path: Path) -> dict[str, list[str]]:
    parser = ConfigParser(allow_no_value=True, delimiters=(":",))
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(path.read_text())
    return {name: list(parser[name]) for name in parser.sections()}


async def pin(names: list[str]) -> None:
    """With names, the other environments keep their pins."""
    environments = read_lists(WANTED)
    if unknown := [name for name in names if name not in environments]:
        sys.exit(f"{WANTED.name} has no environment named {', '.join(unknown)}")
    pins = read_lists(PINNED) if names and PINNED.exists() else {}
    system = [
        GenericVirtualPackage(PackageName(name), Version(version), "0")
        for name, version in OLDEST_SYSTEM.items()
    ]
    lines = [f"# Written by tools/pin from {WANTED.name}."]
    for name, wanted in environments.items():
        if name in names or name not in pins:
            specs = [spec.replace("ARCH", str(PLATFORM)) for spec in wanted]
            records = await solve(CHANNELS, specs, platforms=PLATFORMS, virtual_packages=system)
            pins[name] = sorted(f"{r.name.normalized}={r.version}={r.build}" for r in records)
        lines += ["", f"[{name}]", *pins[name]]
    PINNED.write_text("\n".join(lines) + "\n")


async def install_pinned(pins: list[str], prefix: Path) -> None:
    specs = ["{} =={} {}".format(*pin.split("=")) for pin in pins]
    found = await Gateway().query(CHANNELS, PLATFORMS, specs, recursive=False)
    records = {record.name.normalized: record for some in found for record in some}
    if missing := [pin for pin in pins if pin.split("=")[0] not in records]:
        sys.exit(f"conda-forge does not offer {', '.join(missing)}")
    packages = prefix.parent / "packages"
    await install(list(records.values()), prefix, cache_dir=packages, show_progress=False)


def make_current(name: str, prefix: Path) -> None:
    if not PINNED.exists():
        sys.exit(f"No packages are pinned for {PLATFORM} yet. tools/pin does that.")
    pins = read_lists(PINNED)[name]
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / "pinned.txt").open("a+") as installed:
        fcntl.flock(installed, fcntl.LOCK_EX)
        installed.seek(0)
        if installed.read().split() == pins:
            return
        print(f"Installing {len(pins)} packages into {prefix}", file=sys.stderr)
        installed.truncate(0)
        asyncio.run(install_pinned(pins, prefix))
        installed.write("\n".join(pins))


if __name__ == "__main__":
    if sys.argv[1] == "pin":
        asyncio.run(pin(sys.argv[2:]))
    else:
        make_current(sys.argv[2], Path(sys.argv[3]))
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down.
