"""What programs expect of sockets. It passes with and without the sandbox."""
import asyncio, errno, multiprocessing, os, select, signal, struct, threading, time, unittest, warnings
from multiprocessing import connection
from socket import *

HOST = "203.0.113.1"
ECHO, DEAF, GREETER, LENDER, CLOSED = ((HOST, port) for port in range(7000, 7005))


def eventually(condition):
    deadline = time.time() + 20
    while not condition():
        assert time.time() < deadline
        time.sleep(0.002)


def begin(to):
    s = socket()
    s.setblocking(False)
    assert s.connect_ex(to) == errno.EINPROGRESS
    return s


def outcome(s, patience=20):
    return s.getsockopt(SOL_SOCKET, SO_ERROR) if select.select([], [s], [], patience)[1] else None


def borrow():
    lender = create_connection(LENDER)
    return lender, (HOST, int(lender.recv(64).split(b":")[1]))


def square(n):
    return n * n


class Usual(unittest.TestCase):
    def setUp(self):
        warnings.simplefilter("ignore", ResourceWarning)

    def echoes(self, s):
        s.setblocking(True)
        s.sendall(b"ping")
        self.assertEqual(s.recv(4), b"ping")

    def test_options_and_registration_survive_connect(self):
        s, poller = socket(), select.epoll()
        s.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
        s.setsockopt(IPPROTO_IP, IP_TOS, 16)
        poller.register(s, select.EPOLLIN)
        s.connect(("good.test", ECHO[1]))
        s.send(b"x")
        self.assertEqual(poller.poll(20), [(s.fileno(), select.EPOLLIN)])
        self.assertEqual((s.getsockopt(IPPROTO_TCP, TCP_NODELAY), s.getsockopt(IPPROTO_IP, IP_TOS), s.getpeername()), (1, 16, ECHO))
        self.assertTrue(os.get_blocking(s.fileno()))
        self.assertEqual(s.connect_ex(ECHO), errno.EISCONN)

    def test_asking_again(self):
        s = begin(ECHO)
        self.assertEqual((outcome(s), s.connect_ex(ECHO), s.connect_ex(ECHO)), (0, 0, errno.EISCONN))

    def test_mapped_and_bound_clients(self):
        self.echoes(create_connection(("::ffff:" + HOST, ECHO[1])))
        self.echoes(create_connection(ECHO, source_address=("", 0)))

    def test_refused_then_reused(self):
        s = socket()
        self.assertEqual(s.connect_ex(CLOSED), errno.ECONNREFUSED)
        s.connect(ECHO)
        self.echoes(s)

    def test_server_speaks_first_and_half_close(self):
        s = create_connection(GREETER)
        self.assertEqual(s.recv(64), b"220 ready\n")
        s.sendall(b"GE")
        s.shutdown(SHUT_WR)
        self.assertEqual(s.makefile("rb").read(), b"bye\n")

    def test_reset_is_passed_on(self):
        s = create_connection(GREETER)
        s.shutdown(SHUT_WR)
        with self.assertRaises(ConnectionResetError):
            s.makefile("rb").read()

    def test_slow_hosts(self):
        (opener, opens), (closer, closes) = borrow(), borrow()
        good, bad, blocking, results = begin(opens), begin(closes), [socket(), socket()], {}
        threads = [threading.Thread(target=lambda s=s, to=to: results.update({to: s.connect_ex(to)})) for s, to in zip(blocking, (opens, closes))]
        for thread in threads:
            thread.start()
        self.assertEqual((outcome(good, 0.1), good.connect_ex(opens)), (None, errno.EALREADY))
        opener.send(b"open"), opener.close(), closer.close()
        self.assertEqual((outcome(good), outcome(bad)), (0, errno.ECONNREFUSED))
        self.echoes(good)
        for thread in threads:
            thread.join()
        self.assertEqual(results, {opens: 0, closes: errno.ECONNREFUSED})
        self.echoes(blocking[0])

    def test_blocked_connects_stall_nothing_and_yield(self):
        for _ in range(100):
            threading.Thread(target=socket().connect_ex, args=[DEAF], daemon=True).start()
        self.echoes(create_connection(ECHO))
        s = socket()
        s.setsockopt(SOL_SOCKET, SO_SNDTIMEO, struct.pack("ll", 0, 20000))
        self.assertEqual(s.connect_ex(DEAF), errno.EINPROGRESS)
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        s = socket()
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        self.assertRaises(ZeroDivisionError, s.connect, DEAF)

    def test_port_probe(self):
        for _ in range(50):
            with socket() as probe:
                probe.bind(("", 0))
                port = probe.getsockname()[1]
            with socket() as server:
                server.bind(("", port))
        with socket() as server:
            server.bind(("", 0))
            self.assertRaises(OSError, socket().bind, server.getsockname())

    def test_closed_socket_leaves_epoll(self):
        s, poller = socket(), select.epoll()
        poller.register(s)
        s.close()
        eventually(lambda: not poller.poll(0))

    def test_unconnected_socket_can_be_passed(self):
        left, right = socketpair()
        with socket() as s:
            send_fds(left, [b"x"], [s.fileno()])
        time.sleep(0.1)
        s = socket(fileno=recv_fds(right, 1, 1)[1][0])
        s.connect(ECHO)
        self.echoes(s)

    def test_full_backlog(self):
        for family, at in (AF_INET, ("127.0.0.1", 0)), (AF_UNIX, ""):
            server = socket(family)
            server.bind(at), server.listen(0), server.listen(0)
            first, second = socket(family), socket(family)
            first.connect(server.getsockname())
            threading.Timer(0.1, server.accept).start()
            second.connect(server.getsockname())
            second.close()
            self.assertEqual(server.accept()[0].recv(1), b"")

    def test_unix_names_and_credentials(self):
        os.makedirs("sub", exist_ok=True)
        for name in "sub/a.sock", os.path.abspath("b.sock"), "@c.sock":
            server, client = create_server(name, family=AF_UNIX), socket(AF_UNIX)
            client.connect(name)
            self.assertEqual((server.getsockname(), client.getpeername()), (name, name))
            self.assertEqual(struct.unpack("3i", server.accept()[0].getsockopt(SOL_SOCKET, SO_PEERCRED, 12))[1:], (os.getuid(), os.getgid()))
            with self.assertRaises(OSError) as caught:
                socket(AF_UNIX).bind(name)
            self.assertEqual(caught.exception.errno, errno.EADDRINUSE)
            os.remove(name)

    def test_own_datagrams(self):
        for family, at, source in (AF_INET, ("127.0.0.1", 0), ("127.0.0.1", 0)), (AF_UNIX, "d.sock", "\0sender"):
            server, client = socket(family, SOCK_DGRAM), socket(family, SOCK_DGRAM)
            server.bind(at), client.bind(source)
            for text in b"skipped", b"", b"one":
                client.sendto(text, server.getsockname())
            os.read(server.fileno(), 16)
            self.assertEqual([server.recvfrom(16), server.recvfrom(2)], [(b"", client.getsockname()), (b"on", client.getsockname())])
            server.connect(client.getsockname())
            threading.Timer(0.02, server.send, [b"two"]).start()
            self.assertEqual(client.recvmsg(16), (b"two", [], 0, server.getsockname()))
        os.remove("d.sock")
        left, right = socketpair(AF_UNIX, SOCK_DGRAM)
        left.send(b"a"), left.send(b"b")
        self.assertEqual(right.recv(16), b"a")

    def test_questions_about_the_machine(self):
        self.assertEqual({found[4][0] for found in getaddrinfo("localhost", 80)}, {"::1", "127.0.0.1"})
        self.assertIn((if_nametoindex("lo"), "lo"), if_nameindex())
        s = socket(type=SOCK_DGRAM)
        s.connect(ECHO)
        self.assertEqual((s.getsockname()[0], s.getpeername()), (HOST, ECHO))

    def test_asyncio(self):
        async def converse():
            server = await asyncio.start_server(lambda _, writer: (writer.write(b"hi"), writer.close()), "localhost", 7100)
            async with server:
                streams = await asyncio.gather(*(asyncio.open_connection("localhost", 7100) for _ in range(50)))
                return {await reader.read() for reader, _ in streams}
        self.assertEqual(asyncio.run(converse()), {b"hi"})

    def test_multiprocessing(self):
        with multiprocessing.get_context("forkserver").Pool(2) as pool, connection.Listener() as listener:
            self.assertEqual(pool.map(square, [2, 3]), [4, 9])
            connection.Client(listener.address).send("hi")
            self.assertEqual(listener.accept().recv(), "hi")


if __name__ == "__main__":
    unittest.main()
