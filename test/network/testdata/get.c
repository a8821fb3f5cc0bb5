// Fetches a page with the C library's resolver.
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
	if (argc != 2 || getaddrinfo(argv[1], "80", &hints, &found)) return 1;
	int fd = socket(found->ai_family, SOCK_STREAM, 0);
	if (connect(fd, found->ai_addr, found->ai_addrlen)) return 2;
	dprintf(fd, "GET /c HTTP/1.0\r\nHost: %s\r\n\r\n", argv[1]);
	char answer[64];
	return read(fd, answer, sizeof answer) > 0 ? 0 : 3;
}
