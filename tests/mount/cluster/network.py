"""Network namespaces on a bridge in a namespace of its own. The machine's network is untouched."""

import os
import subprocess

from ..harness.waiting import wait_until


class Host:
    def __init__(self, stack, number):
        self.address = f"10.77.0.{number}"
        self.port = f"port{number}"
        # It lives until its input is closed.
        self._holder = stack.enter_context(
            subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        )
        stack.callback(self._holder.kill)
        self.pid = self._holder.pid
        own = os.readlink("/proc/self/ns/net")
        wait_until(lambda: os.readlink(f"/proc/{self.pid}/ns/net") != own, "a network namespace")
        self.launcher = ("nsenter", f"--target={self.pid}", "--net")

    def ip(self, *commands):
        batch = "\n".join(commands)
        subprocess.run([*self.launcher, "ip", "-batch", "-"], input=batch, text=True, check=True)

    def bring_up(self):
        self.ip(f"address add {self.address}/24 dev net", "link set net up", "link set lo up")


class Network:
    """The servers run on the hub."""

    def __init__(self, stack, count):
        self.hub = Host(stack, 1)
        self.hub.ip("link add net type bridge")
        self.hub.bring_up()
        self.hosts = [Host(stack, 2 + number) for number in range(count)]
        for host in self.hosts:
            self.hub.ip(f"link add {host.port} type veth peer name net netns {host.pid}")
            self.hub.ip(f"link set {host.port} up")
            self.join(host)
            host.bring_up()

    def cut(self, host):
        """Its packets vanish, and its link stays up."""
        self.hub.ip(f"link set {host.port} nomaster")

    def join(self, host):
        self.hub.ip(f"link set {host.port} master net")
