import http.client
import re
import socket

from .waiting import DEADLINE


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def scrape_text(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE)
    try:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()
    finally:
        connection.close()


def scrape(port):
    """Each value, by its name without the prefix, and its second label's value if it has one."""
    pattern = r'^ckptfs_(\w+)\{mountpoint="(?:[^"\\]|\\.)*"(?:,\w+="(\w+)")?\} (\S+)$'
    samples = re.findall(pattern, scrape_text(port), re.MULTILINE)
    return {f"{name} {label}".strip(): float(value) for name, label, value in samples}
