"""Reads HTTP requests with h11, and prints what it makes of each as a line of JSON, or null if it takes none.

Usage: read_requests.py FILE, which has one request on each line, in hex
"""

import json
import sys
from typing import Any

import h11


def read(request: bytes) -> dict[str, Any] | None:
    connection = h11.Connection(h11.SERVER)
    connection.receive_data(request)
    try:
        head = connection.next_event()
    except h11.RemoteProtocolError:
        return None
    if not isinstance(head, h11.Request):
        return None
    body, is_whole = b"", False
    try:
        while isinstance(event := connection.next_event(), h11.Data):
            body += event.data
        is_whole = isinstance(event, h11.EndOfMessage)
    except h11.RemoteProtocolError:
        pass
    return {
        "method": head.method.decode(),
        "target": head.target.decode(),
        "version": head.http_version.decode(),
        "headers": [[name.decode(), value.decode(errors="replace")] for name, value in head.headers],
        "body": body.hex(),
        "is_whole": is_whole,
    }


if __name__ == "__main__":
    with open(sys.argv[1]) as requests:
        for line in requests:
            print(json.dumps(read(bytes.fromhex(line))))
