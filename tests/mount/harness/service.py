import contextlib
import os
import socket
import subprocess

from .cli import BINARY
from .waiting import DEADLINE


class Service(contextlib.AbstractContextManager):
    """Runs a mount as systemd would, and hears what it says to systemd."""

    def __init__(self, mount, *options):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("")
        self.socket.settimeout(DEADLINE)
        address = "@" + self.socket.getsockname()[1:].decode()
        self.daemon = subprocess.Popen(
            [
                BINARY,
                "mount",
                mount.store,
                mount.path,
                "--foreground",
                "--buffer",
                "64M",
                "--grace",
                "0",
                *options,
            ],
            env=os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"},
        )
        self.heard = []

    def __exit__(self, *_):
        self.socket.close()
        self.daemon.kill()
        self.daemon.wait()

    def wait_for(self, start):
        while True:
            self.heard.append(self.socket.recv(4096).decode())
            if self.heard[-1].startswith(start):
                return self.heard[-1]

    def is_silent_for(self, seconds):
        """But for what it has said already, or is about to."""
        self.socket.settimeout(seconds)
        try:
            for _ in range(12):  # The socket queues 10.
                self.socket.recv(4096)
        except TimeoutError:
            return True
        finally:
            self.socket.settimeout(DEADLINE)
        return False
