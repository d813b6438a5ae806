"""A TCP relay on loopback that holds each request back. It moves replies without copying them."""

import fcntl
import os
import socket
import threading
import time
from contextlib import suppress

MIB = 2**20


class Relay:
    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.delay = 0.0
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            client, _ = self.listener.accept()
            threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        with client, socket.create_connection(("127.0.0.1", self.target_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=self.pass_replies, args=[server, client], daemon=True)
            replies.start()
            with suppress(OSError):
                while data := client.recv(MIB):
                    if data.startswith((b"GET ", b"PUT ", b"HEAD ", b"POST ", b"DELETE ")):
                        time.sleep(self.delay)
                    server.sendall(data)
            with suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)
            replies.join()

    @staticmethod
    def pass_replies(server: socket.socket, client: socket.socket) -> None:
        out, into = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, MIB)
            while left := os.splice(server.fileno(), into, MIB):
                while left:
                    left -= os.splice(out, client.fileno(), left)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
        os.close(out)
        os.close(into)
