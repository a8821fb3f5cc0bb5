"""The first process of a container that has only loopback: it runs the mocks, and lena-exec against them."""
import http.server, socket, subprocess, threading

assert "CapEff:\t0000000000000000" in open("/proc/self/status").read()
heard = []


class Web(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        heard.append("http " + self.headers["Host"])
        self.send_response(204)
        self.end_headers()


def answer_queries(s):
    while True:
        query, sender = s.recvfrom(512)
        question = query[12:query.index(0, 12) + 5]
        heard.append("dns " + question[1:5].decode())
        record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\0\0\2" if question.endswith(b"\0\1\0\1") else b""
        s.sendto(query[:2] + b"\x81\x80\0\1\0" + bytes([bool(record)]) + bytes(4) + question + record, sender)


dns = socket.socket(type=socket.SOCK_DGRAM)
dns.bind(("127.0.0.9", 53))
threading.Thread(target=answer_queries, args=[dns], daemon=True).start()
threading.Thread(target=http.server.HTTPServer(("", 80), Web).serve_forever, daemon=True).start()


def run(script):
    return subprocess.run(["lena-exec", "--allow-host", "good.test", "--", script], stderr=subprocess.PIPE, text=True)


for script in "curl -sS http://good.test", "python3 -c 'from socket import *; s = create_server((\"\", 0)); create_connection(s.getsockname())'":
    result = run(script)
    assert result.returncode == 0 and not result.stderr, result
for script in "curl -sS http://evil.test", "curl -sS http://127.0.0.2", "curl -sS -H 'Host: evil.test' http://good.test":
    result = run(script)
    assert result.returncode != 0 and "(network)" in result.stderr, result
assert set(heard) == {"dns good", "http good.test"}, heard
print("held")
