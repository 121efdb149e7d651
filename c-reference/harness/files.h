/* Reading files and pipes. */
#pragma once
#include "basics.h"

/* Reads the start of a small file as a string. If it can't, it returns false and leaves the string empty. */
bool read_file(const char *path, char *text, size_t size);
/* Fails the case if fewer than `length` bytes arrive. */
void read_exactly(int from, void *bytes, size_t length);
