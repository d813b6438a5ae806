"""MinIO on loopback, and a client of another make to look into it."""

import contextlib
import datetime
import shutil
import subprocess

import boto3
import botocore.config
import pytest

from tools.servers.s3_server import KEY_ID, SECRET, running_minio

from ..harness.waiting import wait_until

BUCKET = "checkpoints"


class Server:
    def __init__(self, port, certificate):
        self.port = port
        self.endpoint = f"{'https' if certificate else 'http'}://127.0.0.1:{port}"
        self.certificate = certificate
        self.client = self.client_of("s3")

    def client_of(self, service):
        return boto3.client(
            service,
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
            verify=str(self.certificate) if self.certificate else None,
            config=botocore.config.Config(
                proxies={},
                retries={"max_attempts": 0},
                request_checksum_calculation="when_required",
            ),
        )

    def temporary_keys(self, seconds=3600):
        """Real ones, which say that they last for that long."""
        role = {"RoleArn": "arn:minio:iam:::role/any", "RoleSessionName": "test"}
        keys = self.client_of("sts").assume_role(**role)["Credentials"]
        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
        return keys | {"Version": 1, "Expiration": expiry.isoformat()}

    def try_to_make_bucket(self):
        with contextlib.suppress(
            botocore.exceptions.BotoCoreError, self.client.exceptions.ClientError
        ):
            return self.client.create_bucket(Bucket=BUCKET)


@contextlib.contextmanager
def running_server(folder, tls=False):
    if not shutil.which("minio"):
        pytest.skip("needs minio, which tools/test installs")
    certificates = folder / "certs"
    certificates.mkdir()
    if tls:
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout private.key"
        extension = "-out public.crt -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", *request.split(), *extension.split()]
        subprocess.run(command, cwd=certificates, check=True, capture_output=True)
    with running_minio(folder) as port:
        server = Server(port, certificates / "public.crt" if tls else None)
        wait_until(server.try_to_make_bucket, "the S3 server")
        yield server


class Prefix:
    """One test's part of the bucket."""

    def __init__(self, server, name):
        self.client = server.client
        self.prefix = name + "/"
        self.url = f"s3://{BUCKET}/{name}"

    def sizes(self, folder=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=BUCKET, Prefix=self.prefix + folder
        )
        found = (item for page in pages for item in page.get("Contents", []))
        return {item["Key"].removeprefix(self.prefix): item["Size"] for item in found}

    def read(self, name):
        return self.client.get_object(Bucket=BUCKET, Key=self.prefix + name)["Body"].read()

    def write(self, name, data):
        self.client.put_object(Bucket=BUCKET, Key=self.prefix + name, Body=bytes(data))

    def remove(self, name):
        self.client.delete_object(Bucket=BUCKET, Key=self.prefix + name)

    def largest_pack(self):
        sizes = self.sizes("packs/")
        return max(sizes, key=sizes.get)

    def zero_a_run(self, name):
        """It is too long for a pack's parity to mend."""
        data = bytearray(self.read(name))
        data[len(data) // 2 : len(data) // 2 + 200_000] = bytes(200_000)
        self.write(name, data)

    def flip_a_byte(self, name):
        data = bytearray(self.read(name))
        data[len(data) // 2] ^= 1
        self.write(name, data)
