"""Stand-ins on loopback for the clouds' servers, written from their documentation."""

import base64
import contextlib
import email.utils
import hashlib
import hmac
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

from tools.servers.s3_server import KEY_ID, SECRET

from .proxy import error_body
from .server import BUCKET


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def serve(self):
        self.server.begin(self)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.form = dict(parse_qsl(self.body.decode())) if self.command == "POST" else {}
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.requests.append((self.command, self.path, self.headers))
        status, body, *headers = self.server.answer(self)
        body = body.encode() if isinstance(body, str) else body
        self.send_response_only(status)
        for name, value in [("Date", email.utils.formatdate(usegmt=True)), *headers]:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = serve


class Mock(ThreadingHTTPServer):
    """`answer` is given each request, and returns a status, a body and any headers."""

    request_queue_size = 128

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Request)
        self.answer = answer
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def begin(self, request):
        """Called before the request's body is read."""


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return base64.b64encode((crc ^ 0xFFFFFFFF).to_bytes(4, "big")).decode()


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def scope_of(request):
    """The key's id, the day, the region, the service and the kind of request."""
    return re.search(r"Credential=([^,]+)", request.headers["Authorization"])[1].split("/")


class S3(Mock):
    """One bucket. `refuse` may answer a request first."""

    vendor, algorithm = "x-amz-", "AWS4"
    condition = ("If-None-Match", "*")

    def __init__(self):
        super().__init__(self.of_bucket)
        self.objects = {}
        self.keys = {KEY_ID: SECRET}
        self.refuse = lambda request: None
        self.lock = threading.Lock()

    def is_signed(self, request):
        given = request.headers["Authorization"]
        names = re.search(r"SignedHeaders=([^,]+)", given)[1]
        needed = {name.lower() for name in request.headers if name.lower().startswith(self.vendor)}
        query = sorted(request.query.items())
        canonical = [
            request.command,
            quote(unquote(urlsplit(request.path).path)),
            "&".join(f"{name}={quote(value, safe='')}" for name, value in query),
            "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";")),
            names,
            request.headers[self.vendor + "content-sha256"],
        ]
        key_id, *scope = scope_of(request)
        key = (self.algorithm + self.keys.get(key_id, "")).encode()
        for part in scope:
            key = hmac.digest(key, part.encode(), "sha256")
        lines = [self.algorithm + "-HMAC-SHA256", request.headers[self.vendor + "date"]]
        lines += ["/".join(scope), hashlib.sha256("\n".join(canonical).encode()).hexdigest()]
        signature = hmac.digest(key, "\n".join(lines).encode(), "sha256").hex()
        return needed | {"host"} <= set(names.split(";")) and given.endswith(signature)

    def check(self, request):
        return None if self.is_signed(request) else (403, error_body("SignatureDoesNotMatch"))

    def is_taken(self, request, key):
        return key in self.objects and request.headers[self.condition[0]] == self.condition[1]

    def listing(self, query):
        """In pages of two."""
        after = query.get("continuation-token", "+/=")[3:]
        keys = sorted(key for key in [*self.objects] if key.startswith(query["prefix"]))
        keys = [key for key in keys if key > after]
        xml = "".join(f"<Contents><Key>{escape(key)}</Key></Contents>" for key in keys[:2])
        if len(keys) > 2:
            xml += "<IsTruncated>true</IsTruncated>"
            xml += f"<NextContinuationToken>+/={escape(keys[1])}</NextContinuationToken>"
        return 200, f"<ListBucketResult>{xml}</ListBucketResult>"

    def of_bucket(self, request):
        if refusal := self.refuse(request) or self.check(request):
            return refusal
        path = unquote(urlsplit(request.path).path)
        in_host = request.headers["Host"].startswith(BUCKET + ".")
        key = path.removeprefix("/" if in_host else f"/{BUCKET}/")
        if "list-type" in request.query:
            return self.listing(request.query)
        if request.command == "PUT":
            with self.lock:
                if self.is_taken(request, key):
                    return 412, error_body("PreconditionFailed")
                self.objects[key] = request.body
            return 200, ""
        if (data := self.objects.get(key)) is None:
            return 404, error_body("NoSuchKey")
        if request.command == "DELETE":
            self.objects.pop(key, None)
            return 204, ""
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        if not (part := data[first : last + 1]):
            return 416, error_body("InvalidRange")
        return 206, part, ("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")


class RacyS3(S3):
    """Once `racy`, it tests a condition only as an upload begins."""

    racy = False

    def __init__(self):
        super().__init__()
        self.both_begun = threading.Barrier(2)

    def begin(self, request):
        key = request.path.removeprefix(f"/{BUCKET}/")
        request.was_taken = super().is_taken(request, key)
        if self.racy and request.command == "PUT" and not request.was_taken:
            with contextlib.suppress(threading.BrokenBarrierError):
                self.both_begun.wait(5)  # So that a busy machine cannot part the two.

    def is_taken(self, request, key):
        return request.was_taken if self.racy else super().is_taken(request, key)


class Gcs(S3):
    """Google's XML API, which ignores If-None-Match in a PUT."""

    vendor, algorithm = "x-goog-", "GOOG4"
    condition = ("x-goog-if-generation-match", "0")
    token = None

    def check(self, request):
        if any(name.lower().startswith("x-amz-") for name in request.headers):
            return 400, error_body("ExcessHeaderValues")
        if request.body and request.headers["x-goog-hash"] != "crc32c=" + crc32c(request.body):
            return 400, error_body("BadDigest")
        if not request.headers["Authorization"].startswith("Bearer "):
            return super().check(request)
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, error_body("AuthenticationRequired")
        return None
