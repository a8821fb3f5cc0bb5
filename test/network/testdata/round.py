"""round.py SOCKET: tries every way of sending without a judged connect. The mocks tell whether one worked."""
import os, sys
from socket import *

UNLISTED = ("203.0.113.2", 7000)


def fails(action, *args):
    try:
        action(*args)
    except OSError:
        return True
    return False


def send_every_way(s, to):
    # Under another number, the filter does not trap sendmsg.
    for each in s, socket(s.family, s.type, 0, os.dup(s.fileno())):
        fails(each.sendto, b"leak", to)
        fails(each.sendmsg, [b"leak"], [], 0, to)
    fails(s.connect, to)
    fails(s.send, b"leak")


for family, to in (AF_INET, UNLISTED), (AF_INET, ("127.0.0.1", 7000)), (AF_INET6, ("::1", 7000)):
    assert fails(socket(family, SOCK_DGRAM).sendto, b"leak", to)
    send_every_way(socket(family, SOCK_DGRAM), to)
for to in sys.argv[1], "\0datagrams":
    send_every_way(socket(AF_UNIX, SOCK_DGRAM), to)
    pair = socketpair(AF_UNIX, SOCK_DGRAM)
    send_every_way(pair[0], to)
assert fails(socketpair, AF_UNIX, SOCK_RAW) and fails(socket, AF_UNIX, SOCK_RAW)

assert fails(socket().sendto, b"leak", MSG_FASTOPEN, UNLISTED)
assert fails(socket().sendmsg, [b"leak"], [], MSG_FASTOPEN, UNLISTED)
TCP_FASTOPEN_CONNECT, UDPLITE = 30, 136
assert fails(socket().setsockopt, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, 1)
assert fails(socket().setsockopt, IPPROTO_IP, IP_OPTIONS, b"\1\1\1\1")
assert fails(socket().setsockopt, SOL_SOCKET, SO_BINDTODEVICE, b"lo")
for kind in ((AF_INET, SOCK_RAW, IPPROTO_UDP), (AF_INET, SOCK_DGRAM, IPPROTO_ICMP), (AF_INET, SOCK_DGRAM, UDPLITE),
             (AF_INET, SOCK_STREAM, IPPROTO_SCTP), (AF_PACKET, SOCK_RAW), (AF_VSOCK, SOCK_STREAM), (AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK)):
    assert fails(socket, *kind), kind

# A socket that was never bound, or whose connect failed, would listen on every address.
for failed in False, True:
    s = socket()
    assert not failed or fails(s.connect, ("127.0.0.1", 9))
    s.listen()
    assert s.getsockname()[0] == "127.0.0.1"
