"""reach.py HOST PORT | PATH | @NAME: expects an echo."""
import socket, sys

if sys.argv[2:]:
    s = socket.create_connection((sys.argv[1], int(sys.argv[2])))
else:
    s = socket.socket(socket.AF_UNIX)
    s.connect(sys.argv[1].replace("@", "\0"))
s.sendall(b"ping")
assert s.recv(4) == b"ping"
