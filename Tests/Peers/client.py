"""A whole client of curfewd's socket, from docs/protocol.md alone. It unlocks if it must, and prints a field.

Usage: client.py COLLECTION/NAME FIELD, with the password on the input
"""
import json
import os
import socket
import struct
import sys
from typing import Any

JSON, RAW = 1, 2


def send(link: socket.socket, kind: int, content: bytes) -> None:
    link.sendall(struct.pack(">IB", len(content), kind) + content)


def receive(link: socket.socket) -> bytes:
    length, _ = struct.unpack(">IB", link.recv(5, socket.MSG_WAITALL))
    return link.recv(length, socket.MSG_WAITALL)


def call(command: str, **members: str) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(os.environ.get("CURFEW_SOCKET", "/run/curfew/socket"))
        send(link, JSON, json.dumps({"version": 1, "command": command, **members}).encode())
        while True:
            reply: dict[str, Any] = json.loads(receive(link))
            if "error" in reply:
                sys.exit("{code}: {message} {hint}".format(**reply["error"]))
            if "prompt" in reply:
                send(link, RAW, sys.stdin.buffer.readline().rstrip(b"\n"))
            elif "fields" in reply:
                return {name: receive(link) for name in reply["fields"]}
            elif "status" in reply:
                return dict(reply["status"])


if __name__ == "__main__":
    call("unlock")
    sys.stdout.buffer.write(call("get", path=sys.argv[1], field=sys.argv[2])[sys.argv[2]])
