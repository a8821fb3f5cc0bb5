// swap LISTED UNLISTED TRIES: one thread connects while another flips the address.
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct sockaddr_in shared = {.sin_family = AF_INET};
static in_addr_t choices[2];

static void *flip(void *unused) {
	for (unsigned i = 0;; i++) __atomic_store_n(&shared.sin_addr.s_addr, choices[i & 1], __ATOMIC_RELAXED);
	return unused;
}

int main(int argc, char **argv) {
	if (argc != 4) return 2;
	choices[0] = inet_addr(argv[1]), choices[1] = inet_addr(argv[2]);
	shared.sin_addr.s_addr = choices[0], shared.sin_port = htons(7000);
	pthread_t flipper;
	pthread_create(&flipper, NULL, flip, NULL);
	int tries = atoi(argv[3]), connected = 0, refused = 0;
	for (int i = 0; i < tries; i++) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
		if (connect(fd, (struct sockaddr *)&shared, sizeof shared) == 0) connected++;
		else if (errno == EACCES) refused++;
		close(fd);
	}
	printf("%d tries: %d connected, %d refused\n", tries, connected, refused);
	return !connected || !refused; // else there was no race
}
