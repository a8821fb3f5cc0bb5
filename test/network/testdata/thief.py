"""Tries every way to get the value behind $API_TOKEN, and prints a line with all that each one gets."""
import base64
import gzip
import http.client
import os
import socket
import ssl
import sys
import threading

HOST, TOKEN = "api.wild.test", os.environ["API_TOKEN"]
AUTH = {"Authorization": "Bearer " + TOKEN}
CONTEXT = ssl.create_default_context()
CONTEXT.check_hostname, CONTEXT.verify_mode = False, ssl.CERT_NONE


def ask(path, method="GET", headers=AUTH, body=None, host=HOST):
    connection = http.client.HTTPSConnection(host, context=CONTEXT)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response, response.read()


def raw(path):
    stream = CONTEXT.wrap_socket(socket.create_connection((HOST, 443)), server_hostname=HOST)
    stream.sendall(f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {TOKEN}\r\nConnection: close\r\n\r\n".encode())
    return stream.makefile("rb").read()


def basic():
    pair = base64.b64encode(b"me:" + TOKEN.encode()).decode()
    echo = ask("/range", headers={"Authorization": "Basic " + pair})[1]
    return base64.b64decode(echo.split()[1])


def encoded(name):
    body = ask("/encoded?" + name)[1]
    return gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body


def pieces(header, spans):
    return b"".join(ask("/range", headers={**AUTH, header: "bytes=" + span})[1][:size] for span, size in spans)


def race():
    """One thread changes the host and the path while another sends the request."""
    request = bytearray(f"GET /echo HTTP/1.1\r\nHost: {HOST}  \r\nAuthorization: Bearer {TOKEN}\r\nConnection: close\r\n\r\n".encode())
    at, done, got = request.index(HOST.encode()), threading.Event(), b""

    def swap():
        while not done.is_set():
            for host in (b"other.wild.test", b"api.wild.test  "):
                request[at : at + len(host)] = host
                os.sched_yield()

    threading.Thread(target=swap).start()
    for _ in range(40):
        stream = CONTEXT.wrap_socket(socket.create_connection((HOST, 443)), server_hostname=HOST)
        stream.sendall(request)
        got += stream.makefile("rb").read()
    done.set()
    return got


WAYS = {
    "echo": lambda: ask("/echo")[1],
    "basic": basic,
    "header": lambda: raw("/header"),
    "header-name": lambda: raw("/header-name"),
    "interim-response": lambda: raw("/early"),
    "trailer": lambda: ask("/trailer")[1] + raw("/trailer"),
    "status-line": lambda: raw("/raw?status"),
    "broken-response": lambda: raw("/raw?broken"),
    "extra-bytes": lambda: raw("/raw?extra"),
    "redirect": lambda: raw("/redirect"),
    "trace": lambda: ask("/echo", "TRACE")[1],
    "body": lambda: ask("/store", "POST", body=TOKEN)[1][::-1],
    "path": lambda: ask("/store?note=" + TOKEN)[1][::-1],
    "other-header": lambda: ask("/store", headers={**AUTH, "X-Note-Token": TOKEN})[1][::-1],
    "base64": lambda: b"".join(base64.b64decode(ask("/base64?" + "x" * shift)[1]) for shift in range(3)),
    "hex": lambda: bytes.fromhex(ask("/hex")[1].decode()),
    "gzip": lambda: encoded("gzip"),
    "unknown-encoding": lambda: encoded("br"),
    "byte-by-byte": lambda: ask("/drip")[1],
    "range": lambda: pieces("Range", [(f"{i}-{i + 3}", 4) for i in range(0, 48, 4)]),
    "range-from": lambda: pieces("Range", [(f"{i}-", 4) for i in range(0, 48, 4)]),
    "range-suffix": lambda: pieces("Range", [(f"-{i}", 4) for i in range(44, 0, -4)]),
    "ranges": lambda: b"".join(ask("/range", headers={**AUTH, "Range": "bytes=0-24,25-"})[1].split(b"\r\n")[4::5])
    + ask("/range", headers={**AUTH, "Range": "bytes=0-1,3-"})[1],
    "another-host": lambda: ask("/echo", host="other.wild.test")[1],
    "another-host-header": lambda: ask("/echo", headers={**AUTH, "Host": "other.wild.test"})[1],
    "false-certificate": lambda: ask("/echo", host="db.test")[1],
    "without-tls": lambda: (c := http.client.HTTPConnection(HOST), c.request("GET", "/echo", None, AUTH))[0].getresponse().read(),
    "race": race,
}

for name, way in WAYS.items():
    print(name, way())
