/* The types and macros that every file needs. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* These read and write a variable that another thread or process uses too. */
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* Repeats a system call that a signal interrupted. It needs <errno.h> and <unistd.h>. */
#define RETRY(call) TEMP_FAILURE_RETRY(call)
