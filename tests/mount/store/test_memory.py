"""The daemon takes memory while it needs it, and within a bound."""

import contextlib
import json
import os
import struct
from pathlib import Path

from ..harness.files import MIB, assert_holds, noise, opened
from ..harness.waiting import wait_until


def resident_mib(mount):
    status = Path(f"/proc/{mount.status()['pid']}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) >> 10


def test_an_idle_mount_gives_its_memory_back(new_mount):
    mount = new_mount()
    mount.mount("--buffer", "1G")
    assert resident_mib(mount) < 150
    data = noise(300 * MIB)
    (mount / "file").write_bytes(data)
    mount.sync()
    assert_holds(mount / "file", data)
    wait_until(lambda: resident_mib(mount) < 100, "the memory to go back")


def test_open_files_with_large_headers_share_one_budget(mount):
    count = 60_000
    tensors = {
        f"model.experts.{n}.down_proj.weight": {
            "dtype": "U8",
            "shape": [1],
            "data_offsets": [n, n + 1],
        }
        for n in range(count)
    }
    header = json.dumps(tensors, separators=(",", ":")).encode()
    data = struct.pack("<Q", len(header)) + header + bytes(count)
    with contextlib.ExitStack() as stack:
        for rank in range(64):
            file = stack.enter_context(
                opened(mount / f"{rank}.safetensors", os.O_WRONLY | os.O_CREAT)
            )
            os.write(file, data)
        assert resident_mib(mount) < 400
    assert mount.run("check")["interrupted"] == []
    assert_holds(mount / "63.safetensors", data)
