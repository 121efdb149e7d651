/* The cost of a round trip over loopback TCP, to an echoing process and back. */
#include "harness/harness.h"
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define LARGEST (1 << 20)

static struct probe_option options[] = {{"size", "64", parse_size, 1, LARGEST, 64}};
static char message[LARGEST], reply[LARGEST];
static size_t size;
static int near, far, receive_flags;

static int set_up(long result)
{
	return (int)need(result, "connect over loopback", "bring it up (ip link set lo up) and allow sockets");
}

static void connect_pair(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	struct sockaddr_in caller;
	socklen_t length = sizeof address;
	int listener = set_up(socket(AF_INET, SOCK_STREAM, 0));
	int on = 1;
	set_up(bind(listener, (struct sockaddr *)&address, length));
	set_up(listen(listener, 1));
	set_up(getsockname(listener, (struct sockaddr *)&address, &length));
	near = set_up(socket(AF_INET, SOCK_STREAM, 0));
	set_up(setsockopt(near, IPPROTO_TCP, TCP_SYNCNT, &on, sizeof on));
	set_up(connect(near, (struct sockaddr *)&address, length));
	far = set_up(accept(listener, (struct sockaddr *)&caller, &length));
	set_up(getsockname(near, (struct sockaddr *)&address, &length));
	prove(caller.sin_port == address.sin_port, "another program connected first");
	close(listener);
	set_up(setsockopt(near, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
	set_up(setsockopt(far, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
}

static void send_all(int to, const char *bytes)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = RETRY(send(to, bytes + done, size - done, MSG_NOSIGNAL));
		prove(count > 0, "the connection broke");
		done += (size_t)count;
	}
}

static void receive_reply(int from)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = recv(from, reply + done, size - done, receive_flags);
		if (count < 0 && (errno == EAGAIN || errno == EINTR))
			continue;
		prove(count > 0, "the connection closed");
		done += (size_t)count;
	}
}

static void echo(void)
{
	receive_reply(far);
	send_all(far, reply);
}

static void round_trips(int on_cpu, int flags)
{
	size = (size_t)options[0].value;
	receive_flags = flags;
	note_setting("size", options[0].value);
	connect_pair();
	peer_process(on_cpu, echo);
	for (unsigned char mark = 1; wants_more(); mark++) {
		memset(message, mark, size);
		record(TIMED(send_all(near, message); receive_reply(near)));
		prove(!memcmp(message, reply, size), "other bytes came back");
	}
}

static void blocking(void) { round_trips(peer_cpu, 0); }
static void spinning(void) { round_trips(peer_cpu, MSG_DONTWAIT); }
static void local(void) { round_trips(cpu, 0); }

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"blocking", "a round trip between two CPUs, sleeping in recv", blocking, TWO_CPUS | BLOCKS},
		{"spinning", "a round trip between two CPUs, polling recv", spinning, TWO_CPUS},
		{"local", "a blocking round trip with both ends on one CPU", local, BLOCKS},
	};
	return run_probe(argc, argv, "tcp", cases, LENGTH(cases), options, LENGTH(options));
}
