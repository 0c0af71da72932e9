"""A supervised worker, as docs/protocol.md specifies it.

Run it with `unwedge run --control -- python3 examples/worker.py`. It trusts its
parent, so it checks neither the supervisor's Hello nor its lengths.
"""

import os
import socket
import struct
import sys
import threading

HELLO, REFUSE, PING, PONG, CANCEL, PROGRESS, RESULT = 1, 2, 3, 4, 5, 6, 9
COMPLETED, CANCELLED = 0, 2
ENVELOPE = struct.Struct(">IH")

if "UNWEDGE_CONTROL_FD" not in os.environ:
    sys.exit("no control channel: run this under `unwedge run --control`")
channel = socket.socket(fileno=int(os.environ.pop("UNWEDGE_CONTROL_FD")))
channel.set_inheritable(False)
channel.setblocking(True)
writing, cancelled = threading.Lock(), threading.Event()


def varint(n: int) -> bytes:
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def sized(data: bytes) -> bytes:
    return varint(len(data)) + data


def send(kind: int, body: bytes) -> None:
    try:
        with writing:
            channel.sendall(ENVELOPE.pack(len(body), kind) + body)
    except OSError:
        cancelled.set()


def respond() -> None:
    """Answers pings, on a thread that the work cannot block, until EOF."""
    frames = channel.makefile("rb")
    try:
        while len(header := frames.read(ENVELOPE.size)) == ENVELOPE.size:
            length, kind = ENVELOPE.unpack(header)
            body = frames.read(length)
            if kind == PING and len(body) == length:
                send(PONG, body)
            elif kind in (CANCEL, REFUSE):
                cancelled.set()
    except OSError:
        pass  # A reset means the same as EOF.
    cancelled.set()


send(HELLO, b"unwedge" + varint(1) + varint(1) + varint(1 << 24) + varint(0) + varint(0))
threading.Thread(target=respond, daemon=True).start()

for step in range(1, 7):
    if cancelled.wait(0.5):  # The work goes here.
        send(RESULT, varint(CANCELLED) + sized(b""))
        break
    send(PROGRESS, sized(f"step {step} of 6".encode()))
else:
    send(RESULT, varint(COMPLETED) + sized(b"done"))
