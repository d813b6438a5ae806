"""Where credentials and settings come from, and what is said when they are wrong."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import botocore.httpsession
import pytest

from tools.servers.s3_server import KEY_ID, SECRET, free_port

from ..harness import machine
from ..harness.cli import ckptfs
from ..harness.files import MIB, assert_holds, noise
from ..harness.waiting import wait_until
from .checks import assert_exports, assert_works
from .server import BUCKET, Prefix, running_server


def test_a_session_token_in_the_environment(server, new_machine):
    keys = server.temporary_keys()
    os.environ.update(
        AWS_ACCESS_KEY_ID=keys["AccessKeyId"],
        AWS_SECRET_ACCESS_KEY=keys["SecretAccessKey"],
        AWS_SESSION_TOKEN=keys["SessionToken"],
    )
    assert_works(new_machine, [keys["SecretAccessKey"], keys["SessionToken"]])


def test_a_profile_that_is_rewritten_under_a_mount(aws, server, proxy, new_machine):
    del os.environ["AWS_ENDPOINT_URL"]
    os.environ["AWS_PROFILE"] = "training"
    (aws / "config").write_text(f"[profile training]\nendpoint_url = {proxy.endpoint}\n")

    def write_keys(secret):
        keys = f"aws_access_key_id={KEY_ID}\r\naws_secret_access_key = {secret}\r\n"
        (aws / "credentials").write_text(f"[default]\naws_access_key_id=no\n[training]\r\n{keys}")

    write_keys(SECRET)
    mount = assert_works(new_machine, [SECRET])
    mount.umount()
    write_keys("out of date")
    assert "secret key" in ckptfs("mount", mount.store, mount.path, code=1).stderr
    proxy.go_down()
    mount.mount()
    (mount / "more").write_text("more")
    proxy.behave()
    assert "secret key" in ckptfs("sync", mount.path, "--remote", code=1).stderr
    write_keys(SECRET)
    wait_until(lambda: mount.status()["bucket"]["backlog_bytes"] == 0, "the new keys to be used")


def test_a_credential_process_is_run_again_before_its_keys_expire(aws, server, proxy, new_machine):
    (aws / "config").write_text(f"[default]\ncredential_process = cat '{aws}/keys.json'\n")
    first, second = server.temporary_keys(seconds=6), server.temporary_keys()
    (aws / "keys.json").write_text(json.dumps(first))
    mount = assert_works(new_machine, [first["SecretAccessKey"], first["SessionToken"]])
    (aws / "keys.json").write_text(json.dumps(second))
    tokens = set()
    proxy.fault = lambda request: tokens.add(request.headers["x-amz-security-token"])

    def uses_the_second():
        (mount / "more").write_text("more")
        mount.run("sync", "--remote")
        return second["SessionToken"] in tokens

    wait_until(uses_the_second, "the renewal")


class Metadata(BaseHTTPRequestHandler):
    """A stand-in for an instance's service and a container's."""

    def log_message(self, *_):
        pass

    def answer(self):
        self.server.asked += 1
        roles = "/latest/meta-data/iam/security-credentials"
        keys = json.dumps(self.server.keys)
        token = self.headers["X-aws-ec2-metadata-token"] or self.headers["Authorization"]
        body = {
            ("PUT", "/latest/api/token", None): "pass",
            ("GET", roles, "pass"): "trainer\n",
            ("GET", roles + "/trainer", "pass"): keys,
            ("GET", "/container", "pass"): keys,
        }.get((self.command, self.path, token), "")
        self.send_response(200 if body else 401)
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_PUT = answer


@pytest.mark.parametrize("kind", ["instance", "container"])
def test_instance_credentials_only_when_asked_for(aws, server, cleanup, new_machine, refusal, kind):
    service = cleanup.enter_context(HTTPServer(("127.0.0.1", 0), Metadata))
    threading.Thread(target=service.serve_forever, args=[0.02], daemon=True).start()
    cleanup.callback(service.shutdown)
    service.asked, service.keys = 0, server.temporary_keys()
    service.keys["Token"] = service.keys.pop("SessionToken")
    address = f"http://127.0.0.1:{service.server_port}"
    if kind == "instance":
        os.environ["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = address
    else:
        (aws / "token").write_text("pass\n")
        os.environ["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = address + "/container"
        os.environ["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = str(aws / "token")
    assert "--instance-credentials" in refusal()
    assert service.asked == 0
    assert_works(new_machine, [service.keys["Token"]], "--instance-credentials")


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("AWS_ACCESS_KEY_ID", "nobody", "does not know these credentials"),
        ("AWS_SECRET_ACCESS_KEY", "wrong", "the secret key of these credentials is wrong"),
        ("AWS_SECRET_ACCESS_KEY", "", "only one of"),
        ("AWS_SESSION_TOKEN", "one\nline too many", "line break"),
        ("AWS_PROFILE", "absent", "the profile 'absent'"),
        ("AWS_REGION", "eu west", "no region's name"),
        ("CKPTFS_SSE", "yes", "must be AES256"),
        ("CKPTFS_KMS_KEY", "key\r", "CKPTFS_KMS_KEY ends with a carriage return"),
        ("CKPTFS_REQUESTER_PAYS", "me", "must be true or off"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1\r", "ends with a carriage return"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:1", "must be like https://"),
        ("AWS_ENDPOINT_URL", f"http://me:{SECRET}@127.0.0.1:1", "with no password"),
    ],
)
def test_a_wrong_setting_is_named(refusal, setting, value, cause):
    os.environ[setting] = value
    assert cause in refusal()


def test_a_failing_credential_process_is_not_quoted(aws, refusal):
    (aws / "config").write_text(f"[default]\ncredential_process = echo '[{SECRET}]'; exit 3\n")
    assert "credential_process failed with status 3" in refusal()


def test_a_missing_bucket_and_a_missing_server(refusal, tmp_path, bucket):
    assert "the bucket does not exist" in refusal(url="s3://no-such-bucket/run")
    assert "s3://bucket/prefix" in refusal(url="https://127.0.0.1/bucket", code=2)
    assert (
        "no ckptfs store"
        in ckptfs("recover", tmp_path / "new", "--blobs", bucket.url, code=1).stderr
    )
    os.environ.update(AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}", CKPTFS_S3_TIMEOUT="1s")
    assert "Failed to connect to 127.0.0.1" in refusal()


@pytest.mark.parametrize("skew", ["-1 hour", "+1 hour"])
def test_a_skewed_clock_is_allowed_for(tmp_path, bucket, skew):
    os.environ["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    launcher = ["faketime", "--exclude-monotonic", skew]
    ckptfs("init", tmp_path / "store", "--blobs", bucket.url, launcher=launcher)
    assert "ckptfs.json" in bucket.sizes()


def test_a_url_in_capitals(new_machine, bucket, tmp_path):
    bucket.url = bucket.url.replace("s3://", "S3://")
    assert_works(new_machine, []).umount()
    assert_exports(bucket.url, tmp_path / "out")


@pytest.mark.parametrize(
    ("shape", "cause"),
    [(" {}", "begins with a space"), ("{} ", "ends with a space"), ("{}\r", "carriage return")],
)
def test_a_stray_blank_is_named(refusal, bucket, proxy, shape, cause):
    url = shape.format(bucket.url)
    assert cause in refusal(url=url, code=2)
    assert cause in ckptfs("check", url, code={1, 2}).stderr
    assert proxy.requests == []


def test_a_file_as_people_write_them(aws, proxy, new_machine):
    del os.environ["AWS_ENDPOINT_URL"]
    os.environ.update(AWS_PROFILE="ours", AWS_CONFIG_FILE="~/.aws/elsewhere")
    (aws / "elsewhere").write_text(
        f"\ufeff[ profile  ours ] # ours\r\n  endpoint_url = {proxy.endpoint} \r\n"
        "  ; region = a b\r\n  s3 =\r\n    region = a b\r\n"
    )
    (aws / "credentials").write_text(
        f"[ours]\nAWS_ACCESS_KEY_ID={KEY_ID}\nAWS_SECRET_ACCESS_KEY={SECRET}"
    )
    new_machine("init")
    assert proxy.count("PUT", "ckptfs.json") == 1


def test_a_broken_file_is_named_and_not_quoted(aws, refusal):
    (aws / "credentials").write_text(f"[default]\n{SECRET}")
    assert ".aws/credentials has a line" in refusal()


def test_a_prefix_is_never_shared(mount, refusal, server, bucket):
    assert "holds a store already" in refusal()
    other = Prefix(server, bucket.prefix + "other")
    other.write("log/0000000000000001", b"someone's")
    assert "has objects in log/" in refusal(url=other.url)


def test_a_server_that_ignores_conditions_is_refused(proxy, refusal, bucket):
    proxy.fault = lambda request: "agree" if request.command == "PUT" else None
    assert "ignores If-None-Match" in refusal()


def test_a_prefix_of_awkward_characters(server, new_mount, tmp_path):
    bucket = Prefix(server, "a b+c&d=e%20é/<x>?#")
    mount = new_mount()
    ckptfs("init", mount.store, "--blobs", bucket.url + "/")
    mount.mount()
    (mount / "model").write_bytes(noise(MIB))
    mount.umount()
    assert bucket.sizes("packs/")
    ckptfs("export", bucket.url, "model", tmp_path / "out")
    assert_holds(tmp_path / "out", noise(MIB))


def test_tls_is_verified(tmp_path, refusal):
    with running_server(tmp_path, tls=True) as server:
        os.environ["AWS_ENDPOINT_URL"] = server.endpoint
        assert "certificate" in refusal()
        os.environ["AWS_CA_BUNDLE"] = botocore.httpsession.DEFAULT_CA_BUNDLE
        os.environ["SSL_CERT_DIR"] = str(server.certificate.parent)
        subprocess.run(["openssl", "rehash", server.certificate.parent], check=True)
        assert "certificate" in refusal()
        os.environ["AWS_CA_BUNDLE"] = str(server.certificate)
        os.environ["AWS_ENDPOINT_URL"] = server.endpoint.replace("127.0.0.1", "localhost")
        assert "subject name" in refusal()
        os.environ["AWS_ENDPOINT_URL"] = server.endpoint
        ckptfs("init", tmp_path / "refused", "--blobs", f"s3://{BUCKET}")
        assert server.client.head_object(Bucket=BUCKET, Key="ckptfs.json")


@pytest.mark.parametrize("bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt"])
def test_the_hosts_certificates_are_trusted(tmp_path, bundle):
    machine.need_mount_namespaces()
    os.environ.pop("SSL_CERT_DIR", None)
    os.environ["SSL_CERT_FILE"] = str(tmp_path / "a removed environment")
    with running_server(tmp_path, tls=True) as server:
        os.environ["AWS_ENDPOINT_URL"] = server.endpoint
        script = f'mount -t tmpfs none /etc; install -D "$0" /etc/{bundle}; exec "$@"'
        host = ["unshare", "--mount", "sh", "-ec", script, server.certificate]
        ckptfs("init", tmp_path / "store", "--blobs", f"s3://{BUCKET}", launcher=host)
        assert server.client.head_object(Bucket=BUCKET, Key="ckptfs.json")
