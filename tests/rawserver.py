"""A server that sends exactly the bytes it is given, however wrong."""

import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def raw_server(replies):
    """`replies` maps a path to bytes, or to a function that is given the socket. Gives the port and the requests."""
    requests = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            request = b""
            with suppress(OSError):
                while b"\r\n\r\n" not in request:
                    data = self.request.recv(65536)
                    if not data.strip(b"\0") or data[0] == 0x16:  # closed, or a TLS greeting
                        return self.request.sendall(b"not TLS\r\n")
                    request += data
                requests.append(request)
                reply = replies.get(request.split()[1].decode(), response(b"", "404 Not Found"))
                reply(self.request) if callable(reply) else self.request.sendall(reply)
            return None

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_address[1], requests
        server.shutdown()


def response(body, status="200 OK", headers="Content-Type: text/html\r\n"):
    return f"HTTP/1.1 {status}\r\n{headers}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def chunked(body, size, headers=""):
    pieces = [body[start : start + size] for start in range(0, len(body), size)]
    head = f"HTTP/1.1 200 OK\r\n{headers}Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n".encode()
    return head + b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n"
