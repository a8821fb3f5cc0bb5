package seccomp

func socketRows() []Row {
	return []Row{
		{Names: "accept accept4 shutdown getsockname getsockopt recvfrom recvmsg recvmmsg", Reason: "uses a socket that was judged"},
		{Names: "socket socketpair bind listen connect getpeername setsockopt sendto sendmsg sendmmsg", Action: Broker, Reason: "the network policy applies"},
	}
}
