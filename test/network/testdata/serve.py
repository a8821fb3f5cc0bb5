"""serve.py (HOST PORT | PATH | @NAME) [close]: an echo server. With "close" it stays, but stops listening."""
import signal, socket, sys

where = [word for word in sys.argv[1:] if word != "close"]
if where[1:]:
    s = socket.create_server((where[0], int(where[1])))
else:
    s = socket.create_server(where[0].replace("@", "\0"), family=socket.AF_UNIX)
if "close" in sys.argv:
    s.close()
open("up", "w").close()
if "close" in sys.argv:
    signal.pause()
while True:
    with s.accept()[0] as client:
        client.sendall(client.recv(4))
