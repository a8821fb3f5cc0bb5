"""carry.py WAY NAME: connects to good.test, and sends NAME in a way that is easy to miss."""
import socket, ssl, sys, time

way, name = sys.argv[1:]
s = socket.create_connection(("good.test", 443 if way == "dribbled-tls" else 80))
s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
data = f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode()
if way == "dribbled-tls":
    hello = ssl.MemoryBIO()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), hello, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        data = hello.read()
if way == "kept-alive":
    s.sendall(b"GET / HTTP/1.1\r\nHost: good.test\r\n\r\n")
    s.recv(4096)
for at in range(0, len(data), 3):
    s.sendall(data[at:at + 3])
    time.sleep(0.3 if at == 0 and way != "kept-alive" else 0.0005)
assert s.recv(1)
