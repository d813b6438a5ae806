"""Roles, web identity and single sign-on. Whatever gives the keys, MinIO has made them."""

import datetime
import hashlib
import json
import os
import time

import pytest

from tools.servers.s3_server import KEY_ID, SECRET, free_port

from ..harness.cli import ckptfs
from ..harness.waiting import wait_until
from .checks import assert_works, save_more
from .mocks import Mock

ROLE = "arn:minio:iam:::role/any"
KEYS = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"


@pytest.fixture(autouse=True)
def metadata(cleanup, proxy, aws):
    """No region is set, so the SDK's defaults would ask this for one."""
    metadata = cleanup.enter_context(Mock(lambda request: (404, "")))
    os.environ["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = metadata.endpoint
    yield metadata
    assert metadata.requests == []


@pytest.fixture
def tokens(proxy):
    """The session tokens that the bucket has seen."""
    tokens = set()
    proxy.fault = lambda request: tokens.add(request.headers["x-amz-security-token"])
    return tokens


def sts_reply(action, keys):
    names = "AccessKeyId", "SecretAccessKey", "SessionToken"
    fields = "".join(f"<{name}>{keys[name]}</{name}>" for name in names)
    fields += f"<Expiration>{keys['Expiration'][:19]}Z</Expiration>"
    result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
    return 200, f"<{action}Response>{result}</{action}Response>"


def test_a_role_and_a_services_section(aws, server, proxy, tokens, new_machine):
    del os.environ["AWS_ENDPOINT_URL"]
    (aws / "config").write_text(
        f"[default]\nrole_arn = {ROLE}\nsource_profile = base\nservices = ours\n"
        f"[services ours]\nsts =\n  endpoint_url = {server.endpoint}\n"
        f"s3 =\n  endpoint_url = {proxy.endpoint}\n"
    )
    (aws / "credentials").write_text("[base]\n" + KEYS)
    assert_works(new_machine, [SECRET])
    assert tokens
    assert None not in tokens


def test_a_chain_of_roles(aws, server, cleanup, tokens, new_machine):
    asked, keys = [], {"outer": server.temporary_keys(), "inner": server.temporary_keys()}

    def answer(request):
        asked.append(request.form | {"token": request.headers["x-amz-security-token"]})
        return sts_reply("AssumeRole", keys[request.form["RoleArn"]])

    os.environ["AWS_ENDPOINT_URL_STS"] = cleanup.enter_context(Mock(answer)).endpoint
    (aws / "config").write_text(
        "[default]\nrole_arn = outer\nsource_profile = own\nexternal_id = 7\n"
        "duration_seconds = 900\n[profile own]\nrole_arn = inner\nsource_profile = base\n"
        f"[profile base]\n{KEYS}"
    )
    new_machine("init")
    assert (asked[0]["RoleArn"], asked[0]["token"]) == ("inner", None)
    assert asked[1]["token"] == keys["inner"]["SessionToken"]
    assert (asked[1]["ExternalId"], asked[1]["DurationSeconds"]) == ("7", "900")
    assert tokens == {keys["outer"]["SessionToken"]}


def test_a_pods_web_identity_is_renewed(aws, server, cleanup, tokens, new_machine, refusal):
    keys = {"first": server.temporary_keys(seconds=4), "second": server.temporary_keys()}

    def answer(request):
        if request.form["RoleArn"] == ROLE and request.form["WebIdentityToken"] in keys:
            return sts_reply(request.form["Action"], keys[request.form["WebIdentityToken"]])
        return (
            400,
            "<ErrorResponse><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>",
        )

    os.environ.update(
        AWS_ENDPOINT_URL_STS=cleanup.enter_context(Mock(answer)).endpoint,
        AWS_ROLE_ARN=ROLE,
        AWS_WEB_IDENTITY_TOKEN_FILE=os.path.relpath(aws / "token"),
    )
    (aws / "token").write_text("forged")
    assert "InvalidIdentityToken" in refusal()
    (aws / "token").write_text("first\n")
    mount = assert_works(new_machine, [keys["first"]["SessionToken"]])
    (aws / "token").write_text("second")
    wait_until(lambda: save_more(mount) and keys["second"]["SessionToken"] in tokens, "the renewal")


def test_a_mount_starts_while_sts_is_down(aws, server, new_machine):
    (aws / "config").write_text(f"[default]\nrole_arn = {ROLE}\nsource_profile = default\n{KEYS}")
    os.environ["AWS_ENDPOINT_URL_STS"] = server.endpoint
    mount = new_machine("init")
    os.environ["AWS_ENDPOINT_URL_STS"] = f"http://127.0.0.1:{free_port()}"
    mount.mount()
    (mount / "model").write_text("saved")
    ckptfs("umount", mount.path, "--no-wait")
    os.environ["AWS_ENDPOINT_URL_STS"] = server.endpoint
    mount.mount()
    mount.run("sync", "--remote")


def test_single_sign_on_with_a_login_that_needs_refreshing(
    aws, server, cleanup, tokens, new_machine, refusal
):
    keys = server.temporary_keys()

    def answer(request):
        if request.path == "/token" and json.loads(request.body)["refreshToken"] == "refresh":
            return 200, json.dumps({"accessToken": "fresh", "expiresIn": 3600})
        if request.headers["x-amz-sso_bearer_token"] != "fresh":
            return 401, "{}"
        assert request.query == {"account_id": "1", "role_name": "Trainer"}
        names = "AccessKeyId", "SecretAccessKey", "SessionToken"
        found = {name[0].lower() + name[1:]: keys[name] for name in names}
        found["expiration"] = int(time.time() + 3600) * 1000
        return 200, json.dumps({"roleCredentials": found})

    portal = cleanup.enter_context(Mock(answer)).endpoint
    os.environ.update(AWS_ENDPOINT_URL_SSO=portal, AWS_ENDPOINT_URL_SSO_OIDC=portal)
    (aws / "config").write_text(
        "[default]\nsso_session = work\nsso_account_id = 1\nsso_role_name = Trainer\n"
        f"[sso-session work]\nsso_region = eu-west-1\nsso_start_url = {portal}\n"
    )
    assert "aws sso login" in refusal()
    soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=1)
    login = {"accessToken": "stale", "expiresAt": f"{soon:%Y-%m-%dT%H:%M:%SZ}"}
    login |= {"refreshToken": "refresh", "clientId": "a", "clientSecret": "b"}
    login |= {"region": "eu-west-1", "registrationExpiresAt": "2100-01-01T00:00:00Z"}
    (aws / "sso/cache").mkdir(parents=True)
    (aws / f"sso/cache/{hashlib.sha1(b'work').hexdigest()}.json").write_text(json.dumps(login))
    new_machine("init")
    assert tokens == {keys["SessionToken"]}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("source_profile = default", "has no end"),
        ("source_profile = absent", "'absent' has no credentials"),
        ("credential_source = Ec2InstanceMetadata", "needs --instance-credentials"),
        ("mfa_serial = 1", "MFA"),
        ("", "no source_profile"),
    ],
)
def test_a_role_without_a_source_is_named(aws, refusal, source, cause):
    (aws / "config").write_text(f"[default]\nrole_arn = {ROLE}\n{source}\n")
    assert cause in refusal()
