"""Servers that differ from MinIO. All but SeaweedFS are mocks."""

import os
import shutil

import pytest

from tools.servers.s3_server import SECRET, running_seaweedfs

from ..harness.cli import ckptfs
from ..harness.doctor import findings
from ..harness.files import MIB, assert_holds, noise
from ..harness.waiting import wait_until
from .checks import MODEL, assert_exports, assert_works, save_more
from .mocks import RacyS3, scope_of
from .proxy import error_body
from .server import BUCKET, Server


@pytest.fixture
def cloud(cleanup):
    cloud = cleanup.enter_context(RacyS3())
    os.environ["AWS_ENDPOINT_URL"] = cloud.endpoint
    return cloud


def test_r2s_401_renews_the_keys(cloud, aws, new_machine):
    def rotate(key_id):
        cloud.keys = {key_id: SECRET}
        keys = f"aws_access_key_id = {key_id}\naws_secret_access_key = {SECRET}\n"
        (aws / "credentials").write_text("[default]\n" + keys)

    refusal = 401, error_body("Unauthorized")
    cloud.refuse = lambda request: scope_of(request)[0] not in cloud.keys and refusal
    rotate("old")
    mount = assert_works(new_machine, [SECRET])
    before = set(cloud.objects)
    rotate("new")
    (mount / "more").write_bytes(noise(MIB))
    wait_until(lambda: any("/packs/" in key for key in {*cloud.objects} - before), "an upload")


@pytest.mark.parametrize("configured", [True, False])
def test_a_server_that_wants_the_bucket_in_its_host_name(cloud, new_machine, tmp_path, configured):
    def by_path(headers):
        return not headers["Host"].startswith(BUCKET + ".")

    refusal = 400, error_body("PathStyleRequestNotAllowed")
    cloud.refuse = lambda request: by_path(request.headers) and refusal
    # libcurl itself resolves every name under localhost to loopback.
    os.environ["AWS_ENDPOINT_URL"] = f"http://localhost:{cloud.server_port}"
    if configured:
        (tmp_path / ".aws").mkdir()
        (tmp_path / ".aws/config").write_text("[default]\ns3 =\n  addressing_style = virtual\n")
    new_machine("init")
    assert any(key.endswith("/ckptfs.json") for key in cloud.objects)
    refused = sum(by_path(headers) for _, _, headers in cloud.requests)
    assert refused == 0 if configured else 1 <= refused <= 2


@pytest.mark.parametrize(
    "redirect",
    [
        (301, error_body("PermanentRedirect"), ("x-amz-bucket-region", "eu-north-1")),
        (
            400,
            "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-north-1</Region></Error>",
        ),
    ],
)
def test_the_buckets_region_is_found(cloud, new_machine, refusal, redirect):
    cloud.refuse = lambda request: scope_of(request)[2] != "eu-north-1" and redirect
    new_machine("init")
    assert any(key.endswith("/ckptfs.json") for key in cloud.objects)
    cloud.refuse = lambda request: redirect
    assert "is in the region eu-north-1" in refusal()


def test_a_server_whose_conditions_race_is_refused(cloud, new_machine, refusal, bucket, tmp_path):
    cloud.racy = True
    assert "if they overlap" in refusal()
    assert cloud.objects == {}

    cloud.racy = False
    mount = new_machine("init")
    assert findings(mount.store)["bucket"]["verdict"] == "ok"
    before = dict(cloud.objects)
    cloud.racy = True
    assert "if they overlap" in findings(mount.store, code=1)["bucket"]["detail"]
    taken = ckptfs("recover", tmp_path / "other", "--blobs", bucket.url, code=1)
    assert "if they overlap" in taken.stderr
    assert cloud.objects == before


def test_a_server_that_refuses_conditions_is_refused(cloud, refusal):
    cloud.refuse = lambda request: request.command == "PUT" and (501, error_body("NotImplemented"))
    message = refusal()
    assert "conditional write" in message
    assert "501 NotImplemented" in message


def test_keys_that_may_only_read(cloud, new_machine, follow, bucket, refusal, tmp_path):
    assert_works(new_machine, []).umount()
    cloud.refuse = lambda request: request.command != "GET" and (403, error_body("AccessDenied"))
    assert_exports(bucket.url, tmp_path / "out")
    ckptfs("check", bucket.url, "--read-data")
    follower = follow(launcher=("env", f"AWS_ENDPOINT_URL={cloud.endpoint}"))
    assert_holds(follower / "model", MODEL)
    assert findings(follower.path)["bucket"]["verdict"] == "ok"
    assert "s3:PutObject" in refusal(url=bucket.url + "-2")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"CKPTFS_SSE": "AES256"}, ("AES256", None)),
        ({"CKPTFS_KMS_KEY": "alias/runs"}, ("aws:kms", "alias/runs")),
    ],
)
def test_encryption_and_payment_are_remembered(cloud, new_machine, settings, expected):
    settings = settings | {"CKPTFS_REQUESTER_PAYS": "true"}
    os.environ.update(settings)
    mount = new_machine("init")
    for name in settings:
        del os.environ[name]
    mount.mount()
    save_more(mount)
    mount.umount()
    sse = "x-amz-server-side-encryption"
    for method, _, headers in cloud.requests:
        assert headers["x-amz-request-payer"] == "requester"
        sent = headers[sse], headers[sse + "-aws-kms-key-id"]
        assert sent == (expected if method == "PUT" else (None, None))

    cloud.requests.clear()
    os.environ.update(dict.fromkeys(settings, "off"))
    findings(mount.store)
    assert {(sent[sse], sent["x-amz-request-payer"]) for _, _, sent in cloud.requests} == {
        (None, None)
    }


def test_seaweedfs(tmp_path, new_machine, bucket):
    if not shutil.which("weed"):
        pytest.skip("needs weed, which tools/test installs")
    with running_seaweedfs(tmp_path / "weed") as port:
        server = Server(port, None)
        wait_until(server.try_to_make_bucket, "SeaweedFS")
        os.environ["AWS_ENDPOINT_URL"] = server.endpoint
        first = assert_works(new_machine, [SECRET])
        (first / "large").write_bytes(noise(20 * MIB))
        first.run("sync", "--remote")
        first.umount()
        second = new_machine("recover")
        second.mount()
        assert_holds(second / "model", MODEL)
        assert_holds(second / "large", noise(20 * MIB))
        second.umount()
        ckptfs("check", bucket.url, "--read-data")
        first.expect_sound_store = second.expect_sound_store = False  # The server ends first.
