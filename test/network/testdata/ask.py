"""ask.py NAME [SERVER]: a DNS query made by hand. Without a name it sends no query but text."""
import socket, struct, sys

name = sys.argv[1].encode().decode("unicode_escape").encode()
labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
query = struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1" if name else b"leak"
server = (sys.argv[2] if sys.argv[2:] else "127.0.0.53", 53)
s = socket.socket(type=socket.SOCK_DGRAM)
s.sendto(query, server)
answer, sender = s.recvfrom(512)
assert sender == server
sys.exit(answer[3] & 15)
