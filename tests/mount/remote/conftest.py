import itertools
import os
import uuid
from pathlib import Path

import pytest

from tools.servers.s3_server import KEY_ID, SECRET

from ..harness.cli import ckptfs
from ..harness.mount import Mount
from .machines import empty_machines
from .proxy import Proxy
from .server import Prefix, running_server

CLOUD_VARIABLES = ("AWS_", "GS_", "GOOGLE_", "CLOUDSDK_", "CKPTFS_SSE", "CKPTFS_KMS", "CKPTFS_REQ")


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(autouse=True)
def proxy(server, tmp_path, cleanup):
    """All that a test runs goes through it, and sees none of the user's cloud settings."""
    proxy = cleanup.enter_context(Proxy(server.port))
    saved = dict(os.environ)
    cleanup.callback(lambda: (os.environ.clear(), os.environ.update(saved)))
    for name in saved:
        if name.startswith(CLOUD_VARIABLES) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        HOME=str(tmp_path),
        XDG_CACHE_HOME=str(tmp_path / "cache"),
        AWS_ENDPOINT_URL=proxy.endpoint,
        AWS_EC2_METADATA_SERVICE_ENDPOINT=proxy.endpoint,
        STORAGE_EMULATOR_HOST=proxy.endpoint,
        GCE_METADATA_HOST=proxy.endpoint.removeprefix("http://"),
        # Every default address of a cloud is https, so none is reached even by mistake.
        https_proxy=proxy.endpoint,
        no_proxy="127.0.0.1,localhost",
        AWS_ACCESS_KEY_ID=KEY_ID,
        AWS_SECRET_ACCESS_KEY=SECRET,
    )
    return proxy


@pytest.fixture
def bucket(server):
    return Prefix(server, f"runs/{uuid.uuid4()}")


@pytest.fixture
def aws(tmp_path):
    """The folder of the AWS tools' files, with no keys in the environment."""
    del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    (tmp_path / ".aws").mkdir()
    return tmp_path / ".aws"


@pytest.fixture
def refusal(tmp_path, bucket):
    def refuse(*options, url=bucket.url, code=1, **more):
        message = ckptfs("init", tmp_path / "refused", "--blobs", url, *options, code=code, **more)
        assert SECRET not in message.stderr
        return message.stderr

    return refuse


@pytest.fixture
def new_machine(new_mount, bucket, proxy, cleanup):
    """Runs init or recover in a new folder, and returns it as a Mount that is not mounted."""
    numbers = itertools.count()

    def make(command, *options):
        number = next(numbers)
        mount = new_mount(f"store-{number}", f"mnt-{number}")
        cleanup.callback(proxy.behave)
        ckptfs(command, mount.store, "--blobs", bucket.url, *options)
        return mount

    return make


@pytest.fixture
def mount(new_machine):
    mount = new_machine("init")
    mount.mount()
    return mount


@pytest.fixture
def recovered(new_machine):
    """Called with the mount that is lost, it returns another machine's."""

    def recover(lost, *options):
        lost.kill()
        lost.expect_sound_store = False
        mount = new_machine("recover", "--take-over", *options)  # So as not to watch its heartbeat.
        mount.mount()
        return mount

    return recover


@pytest.fixture
def line(server, cleanup):
    """Another machine's own way to the server."""
    return cleanup.enter_context(Proxy(server.port))


@pytest.fixture
def follow(bucket, line, tmp_path, cleanup):
    """Mounts the bucket's URL."""
    numbers = itertools.count()

    def make(*options, launcher=()):
        follower = Mount(tmp_path / "unknown", tmp_path / f"follower-{next(numbers)}")
        follower.path.mkdir()
        cleanup.enter_context(follower)
        cleanup.callback(line.behave)
        launcher = ("env", f"AWS_ENDPOINT_URL={line.endpoint}", *launcher)
        ckptfs("mount", bucket.url, follower.path, *options, launcher=launcher)
        follower.adopt_daemon()
        follower.store = Path(follower.status()["store"])
        return follower

    return make


@pytest.fixture
def machines(tmp_path, cleanup):
    return cleanup.enter_context(empty_machines(tmp_path))
