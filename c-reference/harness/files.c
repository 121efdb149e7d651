#include "files.h"
#include "outcome.h"
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool read_file(const char *path, char *text, size_t size)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = file < 0 ? -1 : read(file, text, size - 1);
	if (file >= 0)
		close(file);
	text[length < 0 ? 0 : length] = 0;
	return length >= 0;
}

void read_exactly(int from, void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t count = RETRY(read(from, (char *)bytes + done, length - done));
		prove(count > 0, "the bytes did not arrive");
		done += (size_t)count;
	}
}
