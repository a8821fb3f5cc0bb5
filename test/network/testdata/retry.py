"""retry.py NAME: sends good.test a hello and early data, then a second hello for NAME, and expects them echoed."""
import socket, ssl, sys


def hello(name):
    sent = ssl.MemoryBIO()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        return sent.read()


CHANGE_CIPHER, EARLY_DATA = b"\x14\3\3\0\1\1", b"\x17\3\3\0\5early"
s = socket.create_connection(("good.test", 443))
for flight in hello("good.test") + CHANGE_CIPHER + EARLY_DATA, hello(sys.argv[1]):
    s.sendall(flight)
    assert s.recv(len(flight), socket.MSG_WAITALL) == flight
