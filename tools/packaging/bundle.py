"""Make an installed tree run anywhere: add the libraries that it needs, and their licences.

bundle.py TREE TOOLCHAIN TOOL_PREFIX
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

OLDEST_GLIBC = (2, 28)
OF_GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv))\.so\.\d+")
HEADER_ONLY = {"cli11", "cpp-expected", "nlohmann_json", "tomlplusplus"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(program: Path, toolchain: Path) -> set[str]:
    found: set[str] = set()
    unread = [program]
    while unread:
        for name in output_of("patchelf", "--print-needed", unread.pop()).split():
            if name not in found and not OF_GLIBC.fullmatch(name):
                found.add(name)
                unread.append(toolchain / "lib" / name)
    return found


def relocate(file: Path, search_path: str, toolchain: Path, tool_prefix: str) -> None:
    """Libraries have the toolchain's path built in, and would load settings and plugins from it."""
    output_of(f"{tool_prefix}strip", "--strip-unneeded", file)
    prefixes = re.escape(bytes(toolchain)) + b"|/opt/conda"

    def moved_to_usr(text: re.Match[bytes]) -> bytes:
        return re.sub(prefixes, b"/usr", text[0]).ljust(len(text[0]), b"\0")

    file.write_bytes(re.sub(b"(%s)[^\0]*" % prefixes, moved_to_usr, file.read_bytes()))
    output_of("patchelf", "--force-rpath", "--set-rpath", search_path, file)
    needs = output_of(f"{tool_prefix}readelf", "--version-info", file)
    for major, minor in re.findall(r"GLIBC_(\d+)\.(\d+)", needs):
        if (int(major), int(minor)) > OLDEST_GLIBC:
            sys.exit(f"{file.name} needs glibc {major}.{minor}")


def licences_of(package: dict[str, Any], packages: dict[str, dict[str, Any]]) -> list[Path]:
    folder = Path(package["extracted_package_dir"])
    files = [*folder.glob("info/licenses/**/*"), *folder.glob("share/licenses/**/*")]
    if "GCC-exception" in package["license"]:  # These have the exception, but not the GPL itself.
        files += licences_of(packages["readline"], packages)
    if not files:
        sys.exit(f"{package['name']} has no licence file")
    return sorted(file for file in files if file.is_file())


def add_licences(folder: Path, libraries: set[str], toolchain: Path) -> None:
    records = (json.loads(path.read_text()) for path in toolchain.glob("conda-meta/*.json"))
    packages = {record["name"]: record for record in records}
    bundled = {
        str((toolchain / "lib" / name).resolve().relative_to(toolchain)) for name in libraries
    }
    folder.mkdir()
    for name, package in packages.items():
        if name not in HEADER_ONLY and bundled.isdisjoint(package["files"]):
            continue
        about = json.loads(Path(package["extracted_package_dir"], "info/about.json").read_text())
        heading = (
            f"{name} {package['version']}, conda-forge's build {package['build']}\n"
            f"Licence: {package['license']}\nSource: {about.get('home', 'see its recipe')}\n"
        )
        texts = [file.read_bytes() for file in licences_of(package, packages)]
        (folder / f"{name}.txt").write_bytes(b"\n".join([heading.encode(), *texts]))


def main() -> None:
    tree, toolchain, tool_prefix = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    program, private = tree / "bin/ckptfs", tree / "libexec/ckptfs"
    libraries = libraries_of(program, toolchain)
    private.mkdir(parents=True)  # Not in lib, which pip install --target drops.
    for name in libraries:
        shutil.copyfile(toolchain / "lib" / name, private / name)
        relocate(private / name, "$ORIGIN", toolchain, tool_prefix)
    # The second is for a wheel as it is unzipped, which uv may link to.
    search_path = "$ORIGIN/../libexec/ckptfs:$ORIGIN/../data/libexec/ckptfs"
    relocate(program, search_path, toolchain, tool_prefix)
    add_licences(tree / "share/doc/ckptfs/licenses", libraries, toolchain)

    listing = private / "files"  # For ckptfs install.
    listing.touch()
    files = sorted(path.relative_to(tree) for path in tree.rglob("*") if path.is_file())
    listing.write_text("".join(f"{file}\n" for file in files))


if __name__ == "__main__":
    main()
