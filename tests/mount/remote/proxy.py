"""Stands between a store and the server, and makes trouble."""

import contextlib
import http.client
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = ["500", "slow down", "stall", "cut reply", "lost reply", "garbled upload"]


def error_body(code):
    return f"<Error><Code>{code}</Code><Message>Try again.</Message></Error>".encode()


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections += 1
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(self)
        self.server.requests.append((self.command, self.path, fault))
        if fault == "500":
            return self.reply(500, [], error_body("InternalError"))
        if fault == "slow down":
            return self.reply(503, [], error_body("SlowDown"))
        if fault == "denied":
            return self.reply(403, [], error_body("AccessDenied"))
        if fault == "agree":
            return self.reply(200, [], b"")
        if fault == "stall":
            self.rfile.read(1)  # Until the client gives up.
        if fault in ("stall", "outage"):
            self.close_connection = True
            return None
        if fault == "garbled upload" and body:
            body = bytes([body[0] ^ 1]) + body[1:]

        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as to:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            to.request(self.command, self.path, body if self.command == "PUT" else None, headers)
            answer = to.getresponse()
            reply = answer.read()
        self.close_connection = fault in ("cut reply", "lost reply")
        if fault != "lost reply":
            self.reply(answer.status, answer.getheaders(), reply, cut=fault == "cut reply")
        return None

    def reply(self, status, headers, body, cut=False):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    do_GET = do_PUT = do_DELETE = relay


class Proxy(ThreadingHTTPServer):
    """`fault` is given each request, and names what befalls it."""

    request_queue_size = 128

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target = target
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.connections = 0
        self.behave()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def behave(self):
        self.fault = lambda _: None

    def go_down(self):
        self.fault = lambda _: "outage"

    def misbehave(self, share, seed, faults=FAULTS):
        dice = random.Random(seed)
        self.fault = lambda _: dice.choice(faults) if dice.random() < share else None

    def count(self, method, part=""):
        return sum(ours == method and part in path for ours, path, _ in self.requests)
