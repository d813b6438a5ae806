"""What the tests of settings and providers ask of a store."""

from pathlib import Path

from ..harness.cli import ckptfs
from ..harness.files import MIB, assert_holds, noise

MODEL = noise(MIB // 4)


def assert_works(new_machine, secrets, *options):
    mount = new_machine("init", *options)
    mount.mount()
    (mount / "model").write_bytes(MODEL)
    mount.run("sync", "--remote")
    seen = [Path(f"/proc/{mount.status()['pid']}/cmdline"), *mount.store.rglob("*")]
    shown = ckptfs("status", mount.path, "--json").stdout.encode()
    for secret in secrets:
        assert secret.encode() not in shown
        assert not any(secret.encode() in path.read_bytes() for path in seen if path.is_file())
    return mount


def assert_exports(url, target):
    """The file that assert_works() has saved."""
    ckptfs("export", url, "model", target)
    assert_holds(target, MODEL)


def save_more(mount):
    (mount / "more").write_text("more")
    return mount.run("sync", "--remote")
