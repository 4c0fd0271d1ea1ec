/* Reading the kernel's small files, and opening files that cannot be trusted. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Reads at most `size` - 1 bytes, drops a final newline and returns the length. */
int file_read_text(char *text, size_t size, const char *path_format, ...) PRINTF_LIKE(3);
/* Reads a file that holds one decimal number. */
int file_read_number(long long *number, const char *path_format, ...) PRINTF_LIKE(2);
/* Opens a text file for getline(). */
int file_open_text(FILE **file, const char *path_format, ...) PRINTF_LIKE(2);
/* Returns a descriptor for reading. Refuses anything but a regular file without opening it, so a
 * FIFO cannot block and a device feels nothing. */
int file_open_regular(const char *path_format, ...) PRINTF_LIKE(1);
