"""The build backend through which pip installs from a clone or a git URL (PEP 517)."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    settings = {
        "PYTHON": sys.executable,
        "CKPTFS_RATTLER": str(Path(rattler.__file__).parents[1]),
        "CKPTFS_DIST": wheel_directory,
    }
    printed = subprocess.check_output(["bash", "tools/wheel"], env={**os.environ, **settings})
    return Path(os.fsdecode(printed).strip()).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    version = re.findall(r"\bversion: '(.*)'", Path("meson.build").read_text())[0]
    name = f"ckptfs-{version}"
    with tempfile.TemporaryDirectory() as folder:
        info = Path(folder, "PKG-INFO")
        info.write_text(f"Metadata-Version: 2.2\nName: ckptfs\nVersion: {version}\n")
        output = f"--output={sdist_directory}/{name}.tar.gz"
        command = ["git", "archive", f"--prefix={name}/", f"--add-file={info}", output, "HEAD"]
        subprocess.run(command, check=True)
    return f"{name}.tar.gz"
