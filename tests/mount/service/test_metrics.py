import contextlib
import errno
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ..harness import machine
from ..harness.cli import BINARY, REPOSITORY, ckptfs
from ..harness.files import MIB, fails_with, noise
from ..harness.metrics import free_port, scrape, scrape_text
from ..harness.shims import stallable
from ..harness.waiting import wait_until


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def watched(new_mount, port):
    mount = new_mount()
    mount.mount("--metrics", str(port))
    return mount


def wait_until_no_lag(port):
    """Even just after a sync, a commit of the mount's own upkeep may be on its way."""
    wait_until(lambda: scrape(port)["durability_lag_seconds"] == 0, "the lag to end")


def listening_addresses(mount):
    """As /proc/net/tcp spells them."""
    own = set()
    for descriptor in Path(f"/proc/{mount.status()['pid']}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            own.add(os.readlink(descriptor))
    lines = [
        line for table in Path("/proc/net").glob("tcp*") for line in table.read_text().split("\n")
    ]
    rows = [line.split() for line in lines if line]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def test_off_by_default_and_on_loopback_when_on(mount, port):
    assert listening_addresses(mount) == []
    mount.remount("--metrics", str(port))
    assert listening_addresses(mount) == [f"0100007F:{port:04X}"]


def test_throughput_savings_and_the_cache(watched, port):
    (watched / "a").write_bytes(noise(4 * MIB))
    watched.sync()
    (watched / "b").write_bytes(noise(4 * MIB))
    (watched / "c").write_bytes(noise(MIB, 1).hex().encode())
    watched.sync()
    figures = scrape(port)
    assert figures["written_bytes_total"] == figures["ingested_bytes_total"] == 10 * MIB
    assert figures["saved_bytes_total deduplication"] == 4 * MIB
    assert MIB / 2 < figures["saved_bytes_total compression"] <= MIB
    assert (figures["buffered_bytes"], figures["buffer_size_bytes"]) == (0, 64 * MIB)
    assert figures["errors"] == 0
    wait_until_no_lag(port)

    watched.remount()
    (watched / "a").read_bytes()
    first = scrape(port)
    assert first["read_bytes_total"] >= 4 * MIB
    assert first["cache_lookups_total miss"] > 0
    (watched / "b").read_bytes()
    second = scrape(port)
    assert second["cache_lookups_total miss"] == first["cache_lookups_total miss"]
    assert second["cache_lookups_total hit"] > first["cache_lookups_total hit"]


def test_a_stalled_disk_shows_while_it_lasts(mount, port):
    stalled = stallable(mount)
    mount.remount("--metrics", str(port), "--buffer", "8M")
    (mount / "first").write_text("so that ids are reserved")
    (mount / "big").write_bytes(noise(MIB))
    mount.sync()
    with stalled():
        (mount / "directory").mkdir()
        command = ["dd", "if=/dev/urandom", f"of={mount / 'big'}", "bs=1M", "count=112"]
        writer = subprocess.Popen([*command, "status=none"])
        for name in ("durability_lag_seconds", "writers_waited_seconds_total"):
            wait_until(lambda name=name: scrape(port)[name] > 0.3, name)
    assert writer.wait() == 0
    mount.sync()
    wait_until_no_lag(port)


def test_a_killed_writer_and_damage(watched, port):
    (watched / "model.pt").write_bytes(noise(MIB // 8))
    script = "import os, sys; os.write(os.open(sys.argv[1], os.O_WRONLY | os.O_TRUNC), bytes(99))"
    subprocess.run([sys.executable, "-c", script + "; os.abort()", watched / "model.pt"])
    wait_until(lambda: scrape(port)["interrupted_saves_total"] == 1, "the count")

    watched.umount()
    watched.expect_sound_store = False
    (pack,) = watched.packs()
    with pack.open("r+b") as file:
        file.seek(1000)
        file.write(b"rot!" * 5000)
    watched.mount()
    for _ in range(2):
        with fails_with(errno.EIO):
            (watched / "model.pt").read_bytes()
    figures = scrape(port)
    assert (figures["damaged_chunks_total"], figures["errors"]) == (1, 1)


def test_promtool_accepts_the_metrics_whatever_the_name(new_mount, port):
    machine.need_program("promtool")
    mount = new_mount(path='a"} 1 \\ b')
    mount.mount("--metrics", f"localhost:{port}")
    text = scrape_text(port)
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert f"mountpoint={json.dumps(str(mount.path))}" in text


def test_the_alerts_are_valid_and_all_metrics_documented(watched, port):
    machine.need_program("promtool")
    alerts = REPOSITORY / "docs/alerts.yml"
    subprocess.run(["promtool", "check", "rules", alerts], check=True)

    def names(text):
        return set(re.findall(r"ckptfs_\w+", text))

    manual = (REPOSITORY / "docs/operating.md").read_text()
    assert names(alerts.read_text()) <= names(manual)
    rows = [
        row for row in manual.split("\n") if not re.search("with a bucket:|a shared store", row)
    ]
    assert names(scrape_text(port)) == names("\n".join(rows))


def test_a_port_in_use_is_refused(new_mount):
    mount = new_mount()
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = str(other.getsockname()[1])
        options = ("--metrics", taken, "--buffer", "8M")
        done = ckptfs("mount", mount.store, mount.path, *options, code=1)
    assert f"127.0.0.1:{taken}: the port is in use" in done.stderr


def test_watch_follows_the_mount(mount):
    def watching(*flags):
        command = [BINARY, "status", mount.path, "--watch", *flags]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    with watching("--json") as machines, watching() as people:
        try:
            assert json.loads(machines.stdout.readline())["written_bytes"] == 0
            next(line for line in people.stdout if line.startswith("now"))
            (mount / "a").write_bytes(noise(MIB))
            next(line for line in machines.stdout if json.loads(line)["written_bytes"] == MIB)
            next(line for line in people.stdout if re.search(r"writing [1-9].* [KM]iB/s", line))
        finally:
            machines.kill()
            people.kill()
