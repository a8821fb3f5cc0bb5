// load JOB PORT: the benchmark's server and clients. A client's first byte says what it wants.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 128 << 10, BLOCKS = 4096, CONNECTIONS = 2000, HELD = 1000 };
static char block[BLOCK];
static struct sockaddr_in server = {.sin_family = AF_INET};

static void need(int ok) {
	if (!ok) perror("load"), exit(1);
}

static double microseconds(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

static void pour(int fd) {
	for (int i = 0; i < BLOCKS; i++) need(write(fd, block, BLOCK) == BLOCK);
}

static void drain(int fd) {
	for (long left = (long)BLOCK * BLOCKS, n; left > 0; left -= n) need((n = read(fd, block, BLOCK)) > 0);
}

static void serve(void) {
	int listener = socket(AF_INET, SOCK_STREAM, 0), held[HELD], count = 0;
	need(!bind(listener, (struct sockaddr *)&server, sizeof server) && !listen(listener, 4096));
	for (;;) {
		int fd = accept(listener, NULL, NULL);
		char wish = 0;
		need(read(fd, &wish, 1) == 1);
		if (wish == 'u') drain(fd);
		need(write(fd, &wish, 1) == 1);
		if (wish == 'd') pour(fd);
		if (wish == 'h' && count < HELD) need(write(held[count++] = fd, block, BLOCK / 2) > 0);
		else close(fd);
	}
}

static int ask(char wish) {
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	need(!connect(fd, (struct sockaddr *)&server, sizeof server) && write(fd, &wish, 1) == 1);
	if (wish == 'u') pour(fd);
	need(read(fd, &wish, 1) == 1);
	if (wish == 'd') drain(fd);
	return fd;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
	need(argc == 3);
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files), files.rlim_cur = files.rlim_max, setrlimit(RLIMIT_NOFILE, &files);
	server.sin_addr.s_addr = htonl(INADDR_LOOPBACK), server.sin_port = htons(atoi(argv[2]));
	char job = argv[1][0];
	if (job == 's') serve();
	if (job == 'h') {
		for (int i = 0; i < HELD; i++) ask(job);
		printf("%d\n", getppid()), fflush(stdout);
		return getchar() != EOF;
	}
	if (job == 'c') {
		static double took[CONNECTIONS];
		for (int i = 0; i < CONNECTIONS; i++) took[i] = -microseconds(), close(ask(job)), took[i] += microseconds();
		qsort(took, CONNECTIONS, sizeof *took, ascending);
		return printf("%f\n", took[CONNECTIONS / 2]) < 0;
	}
	double start = microseconds();
	ask(job);
	return printf("%f\n", (double)BLOCK * BLOCKS / (microseconds() - start)) < 0;
}
