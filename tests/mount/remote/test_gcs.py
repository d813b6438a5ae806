"""gs://, on a mock of Google Cloud Storage."""

import base64
import json
import os
import subprocess

import pytest

from tools.servers.s3_server import KEY_ID, SECRET

from ..harness.cli import ckptfs
from ..harness.doctor import findings
from ..harness.files import assert_holds
from ..harness.waiting import wait_until
from .checks import MODEL, assert_exports, assert_works
from .mocks import Gcs, Mock
from .server import Prefix


@pytest.fixture
def bucket(server):
    prefix = Prefix(server, "runs/lr=3e-4 é+")
    prefix.url = prefix.url.replace("s3://", "gs://")
    return prefix


@pytest.fixture(autouse=True)
def gcs(cleanup, proxy):
    gcs = cleanup.enter_context(Gcs())
    os.environ["STORAGE_EMULATOR_HOST"] = gcs.endpoint
    yield gcs
    assert proxy.requests == []  # The AWS settings point there.


@pytest.fixture
def hmac_keys():
    os.environ.update(GS_ACCESS_KEY_ID=KEY_ID, GS_SECRET_ACCESS_KEY=SECRET)


@pytest.fixture
def token_server(gcs, cleanup):
    def start(accepts):
        def answer(request):
            if not accepts(request):
                return 400, json.dumps({"error": "invalid_grant"})
            return 200, json.dumps({"access_token": gcs.token, "expires_in": 3599})

        gcs.token = "ya29.first"
        return cleanup.enter_context(Mock(answer))

    return start


def test_a_store_is_recovered_and_its_old_writer_fenced(gcs, hmac_keys, new_machine, bucket):
    first = assert_works(new_machine, [SECRET])
    assert bucket.url + " answers" in findings(first.path)["bucket"]["detail"]
    first.umount()
    second = new_machine("recover")
    second.mount()
    assert_holds(second / "model", MODEL)
    second.umount()
    first.expect_sound_store = False
    assert "is fenced" in ckptfs("mount", first.store, first.path, code=1).stderr
    ckptfs("check", bucket.url.replace("gs://", "GS://"), "--read-data")


def test_a_service_account(token_server, new_machine, tmp_path):
    def openssl(*arguments, **options):
        command = ["openssl", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=False, **options)

    def accepts(request):
        text, _, signature = request.form["assertion"].rpartition(".")
        (tmp_path / "signature").write_bytes(base64.urlsafe_b64decode(signature + "=="))
        verify = ["dgst", "-sha256", "-prverify", "key.pem", "-signature", "signature"]
        claims = json.loads(base64.urlsafe_b64decode(text.split(".")[1] + "=="))
        return (
            openssl(*verify, input=text.encode()).returncode == 0
            and request.form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
            and (claims["iss"], claims["aud"]) == ("trainer@example", tokens.endpoint)
            and claims["scope"].endswith("/auth/devstorage.read_write")
        )

    openssl("genrsa", "-out", "key.pem", "2048")
    tokens, key = token_server(accepts), (tmp_path / "key.pem").read_text()
    account = {"type": "service_account", "client_email": "trainer@example", "private_key": key}
    (tmp_path / "account.json").write_text(json.dumps(account | {"token_uri": tokens.endpoint}))
    os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(tmp_path / "account.json")
    assert_works(new_machine, ["ya29.first", key.splitlines()[1]])


def test_gclouds_login_and_a_revoked_token(gcs, token_server, new_machine, refusal, tmp_path):
    login = {"client_id": "gcloud", "client_secret": "a&b", "refresh_token": "1//refresh"}
    tokens = token_server(lambda request: request.form == login | {"grant_type": "refresh_token"})
    file = tmp_path / ".config/gcloud/application_default_credentials.json"
    file.parent.mkdir(parents=True)
    fields = login | {"type": "authorized_user", "token_uri": tokens.endpoint}
    file.write_text(json.dumps(fields | {"refresh_token": "expired"}))
    assert "invalid_grant" in refusal()
    file.write_text(json.dumps(fields))
    mount = assert_works(new_machine, ["ya29.first", "1//refresh"])
    gcs.token, before = "ya29.second", set(gcs.objects)
    (mount / "more").write_bytes(MODEL[::-1])
    wait_until(lambda: any("/packs/" in key for key in {*gcs.objects} - before), "an upload")


def test_the_metadata_server_only_when_asked_for(token_server, new_machine, refusal):
    path = "/computeMetadata/v1/instance/service-accounts/default/token"
    metadata = token_server(
        lambda request: (request.path, request.headers["Metadata-Flavor"]) == (path, "Google")
    )
    os.environ["GCE_METADATA_HOST"] = metadata.endpoint.removeprefix("http://")
    assert "--instance-credentials" in refusal()
    assert metadata.requests == []
    new_machine("init", "--instance-credentials")
    assert len(metadata.requests) > 0


def test_a_key_of_ones_own_and_a_project_to_bill(gcs, hmac_keys, new_machine, bucket, tmp_path):
    os.environ.update(CKPTFS_KMS_KEY="projects/p/cryptoKeys/k", CKPTFS_REQUESTER_PAYS="my-project")
    assert_works(new_machine, []).umount()
    assert_exports(bucket.url, tmp_path / "out")
    for method, _, headers in gcs.requests:
        assert headers["x-goog-user-project"] == "my-project"
        key = headers["x-goog-encryption-kms-key-name"]
        assert key == ("projects/p/cryptoKeys/k" if method == "PUT" else None)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"GS_ACCESS_KEY_ID": KEY_ID}, "only one of"),
        ({"GS_ACCESS_KEY_ID": KEY_ID, "GS_SECRET_ACCESS_KEY": "no"}, "secret key"),
        ({"GOOGLE_APPLICATION_CREDENTIALS": "/no/such/file"}, "/no/such/file"),
        ({"CKPTFS_SSE": "AES256"}, "is for s3://"),
        ({"CKPTFS_REQUESTER_PAYS": "true"}, "the project to bill"),
    ],
)
def test_a_wrong_setting_is_named(refusal, settings, cause):
    os.environ.update(settings)
    assert cause in refusal()


def test_a_server_that_ignores_generations_is_refused(gcs, hmac_keys, refusal):
    gcs.condition = ("If-None-Match", "*")
    assert "ignores x-goog-if-generation-match" in refusal()
