"""Talks to the mock API with the token in $API_TOKEN, in the way that argv[1] names."""
import os
import queue
import ssl
import sys
import urllib.request

HOST = "api.wild.test"
BEARER = "Bearer " + os.environ["API_TOKEN"]


def get(path, context=None):
    request = urllib.request.Request(f"https://{HOST}{path}", headers={"Authorization": BEARER})
    return urllib.request.urlopen(request, context=context, timeout=20)


def strict():
    context = ssl.create_default_context(cafile=sys.argv[2] if sys.argv[2:] else None)
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    print(get("/", context).read().decode(), end="")


def events():
    for line in get("/events"):
        if line == b"data: first\n":
            get("/go-on")
        elif line.strip():
            print(line.decode(), end="")


def grpc():
    import grpc

    said = queue.Queue()
    said.put(b"g")  # ends as a token starts
    channel = grpc.secure_channel(HOST + ":443", grpc.ssl_channel_credentials(), [("grpc.service_config_disable_resolution", 1)])
    call = channel.stream_stream("/mock.Echo/Talk")(iter(said.get, None), metadata=[("authorization", BEARER)], timeout=20)
    try:
        print(next(call).decode())
    finally:
        said.put(None)
    list(call)
    print(dict(call.trailing_metadata())["x-echo"])


def websocket():
    import asyncio
    import websockets

    async def talk():
        async with websockets.connect(f"wss://{HOST}/socket", extra_headers={"Authorization": BEARER}) as socket:
            await socket.send("hello")
            print(await socket.recv())

    asyncio.run(talk())


globals()[sys.argv[1]]()
