"""What a test may need of the machine. These are the only reasons to skip one."""

import os
import shutil
import subprocess

import pytest


def need_fuse():
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs /dev/fuse")


def need_program(name):
    if not shutil.which(name):
        pytest.skip(f"needs {name}, which tools/test installs")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_loop_devices():
    need_root()
    found = subprocess.run(["losetup", "--find"], capture_output=True, text=True)
    if found.returncode != 0 or not os.path.exists(found.stdout.strip()):
        pytest.skip("needs loop devices")


def need_mount_namespaces():
    need_root()
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs root with the right to make mount namespaces")


def need_network_namespaces():
    need_root()
    bridge = ["unshare", "--net", "ip", "link", "add", "test", "type", "bridge"]
    if subprocess.run(bridge, capture_output=True).returncode != 0:
        pytest.skip("needs root with the right to make network namespaces and bridges")
