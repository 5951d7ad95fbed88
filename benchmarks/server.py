"""A web of any size, made up as it is asked for, and a Jetstream. It logs the time and host of each request.

The pages of hosts named app* are built by a script.
"""

import argparse
import asyncio
import base64
import hashlib
import json
import random
import signal
import time

import uvloop

parser = argparse.ArgumentParser()
parser.add_argument("port", type=int)
parser.add_argument("log")
parser.add_argument("--pages", type=int, default=0, help="of each host, linked as a tree")
parser.add_argument("--latency", type=float, default=0)
parser.add_argument("--faults", type=float, default=0, help="the share of replies that are reset, cut or 503")
parser.add_argument("--rate", type=int, default=10_000, help="Jetstream messages a second")
parser.add_argument("--keep", type=int, default=10, help="one Jetstream message in so many says klima")
options = parser.parse_args()
draw = random.Random(1)
FILLING = " ".join(draw.choices("havn færge byråd skole klima cykel høst plan svar penge".split(), k=1500))
SHELL = """<meta charset=utf-8><div id=app></div>
<script>fetch("/data" + location.pathname).then(reply => reply.text()).then(text => app.innerHTML = text)</script>"""


class Handler(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.buffer, self.writable = transport, b"", True

    def pause_writing(self):
        self.writable = False

    def resume_writing(self):
        self.writable = True

    def data_received(self, data):
        self.buffer += data
        if self.buffer.endswith(b"\r\n\r\n"):
            request, self.buffer = self.buffer.decode(), b""
            path, host = request.split()[1], request.split("Host: ")[1].partition("\r")[0]
            log.write(f"{time.time():.4f} {host}\n")
            if "Sec-WebSocket-Key" in request:
                self.task = asyncio.create_task(self.jetstream(request.split("Key: ")[1].partition("\r")[0]))
            else:
                asyncio.get_running_loop().call_later(options.latency, self.answer, host, path)

    def answer(self, host, path):
        is_shell = host.startswith("app") and not path.startswith("/data/")
        name = path.removeprefix("/data")[1:]
        number = int(name) if name.isdigit() else options.pages
        links = "".join(
            f"<a href=/{child}>.</a>" for child in range(4 * number + 1, min(4 * number + 5, options.pages))
        )
        # A site whose renderings all show the same words is soon no longer rendered.
        own = " ".join(f"{word}{name}" for word in FILLING.split()[:50]) if path.startswith("/data/") else ""
        page = SHELL if is_shell else f"<h1>{host}{path}</h1>{links}<p>{own}{FILLING}"
        body = b"" if path == "/robots.txt" else page.encode()
        fault = draw.choice(("reset", "cut", "503")) if draw.random() < options.faults else ""
        head = f"HTTP/1.1 {503 if fault == '503' else 200} -\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
        if self.transport.is_closing() or fault == "reset":
            return self.transport.abort()
        self.transport.write(head.encode() + (body[:100] if fault == "cut" else body))
        return self.transport.close() if fault == "cut" else None

    async def jetstream(self, key):
        accept = base64.b64encode(hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest())
        self.transport.write(b"HTTP/1.1 101 -\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n" % accept)
        began, sent = time.time(), 0
        while not self.transport.is_closing():
            due = min(int((time.time() - began) * options.rate), sent + 2000) if self.writable else sent
            self.transport.write(b"".join(map(frame, range(sent, due))))
            sent = due
            log.write(f"{time.time() - began:.4f} sent {sent}\n")
            await asyncio.sleep(0.02)


def frame(number):
    record = {
        "text": f"Byrådet har i aften talt om {'havnen' if number % options.keep else 'klima'} nummer {number}",
        "langs": ["da"],
    }
    if number % 100 == 0:
        record["embed"] = {
            "$type": "app.bsky.embed.external",
            "external": {"uri": f"http://h{number % 7919}.example/{number}"},
        }
    commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": f"3k{number}", "record": record}
    event = {"did": f"did:plc:{number % 50_021}", "time_us": int(time.time() * 1e6), "kind": "commit", "commit": commit}
    data = json.dumps(event).encode()
    return b"\x81\x7e" + len(data).to_bytes(2) + data


async def main():
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stopped.set)
    await loop.create_server(Handler, "127.0.0.1", options.port, backlog=8192)
    await stopped.wait()


with open(options.log, "w", buffering=1) as log:
    uvloop.run(main())
