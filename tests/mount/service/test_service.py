import os
import signal
import subprocess

from ..harness import machine
from ..harness.cli import BINARY
from ..harness.files import MIB, assert_holds, noise
from ..harness.service import Service
from ..harness.waiting import DEADLINE


def test_the_units_pass_systemds_checks(installed, tmp_path):
    machine.need_program("systemd-analyze")
    for unit in (installed / "lib/systemd/system").iterdir():
        text = unit.read_text().replace("=ckptfs ", f"={BINARY} ")
        (tmp_path / unit.name).write_text(text)
    instances = [name.replace("@", "@a") for name in os.listdir(tmp_path)]
    assert len(instances) == 4
    environment = os.environ | {
        "SYSTEMD_UNIT_PATH": f"{tmp_path}:",
        "MANPATH": f"{installed}/share/man",
    }
    command = ["systemd-analyze", "verify", *instances]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, "ckptfs" in done.stderr) == (0, False), done.stderr


def test_it_is_ready_once_mounted_and_stops_cleanly(new_mount):
    mount = new_mount()
    with Service(mount) as service:
        service.wait_for("READY=1")
        (mount / "a").write_bytes(noise(8 * MIB))
        service.wait_for("WATCHDOG=1")
        service.daemon.send_signal(signal.SIGTERM)
        service.wait_for("STOPPING=1")
        assert service.daemon.wait(DEADLINE) == 0
    mount.mount()
    assert_holds(mount / "a", noise(8 * MIB))


def test_the_watchdog_starves_while_the_mount_does_not_answer(root, new_mount):
    """Another daemon, which is stopped, stands for a mount that hangs while its threads run."""
    mount, hung = new_mount(), new_mount("other-store", "other")
    hung.mount()
    with Service(mount) as service:
        service.wait_for("WATCHDOG=1")
        subprocess.run(["mount", "--bind", hung.path, mount.path], check=True)
        try:
            with hung.paused():
                assert service.is_silent_for(1)
            service.wait_for("WATCHDOG=1")
        finally:
            subprocess.run(["umount", "-il", mount.path], check=True)
        service.daemon.terminate()
        assert service.daemon.wait(DEADLINE) == 0
