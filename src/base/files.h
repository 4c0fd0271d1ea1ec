/* Reading the kernel's small files, and opening files that cannot be trusted. */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "base/error.h"

/* Reads at most `size` - 1 bytes, drops a final newline and returns the length. */
int file_read_text(char *text, size_t size, const char *path_format, ...) PRINTF_LIKE(3);
/* Reads a file that holds one decimal number. */
int file_read_number(long long *number, const char *path_format, ...) PRINTF_LIKE(2);
/* Both read to the end of the file, store the content in `*text` and return its length. The caller
 * frees the text. */
int file_read_whole(char **text, const char *path_format, ...) PRINTF_LIKE(2);
int file_read_rest(int fd, char **text);
/* Loops over the lines of `text`, which may be NULL. Each newline is overwritten with a NUL. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `line` is being declared */
#define line_each(line, text)                                                                      \
    for (char *line##s_left = (text), *line;                                                       \
         line##s_left && *line##s_left && (line = strsep(&line##s_left, "\n"));)
/* NOLINTEND(bugprone-macro-parentheses) */
/* Opens a text file for getline(). Not for code that libptk links: see streams.c. */
int file_open_text(FILE **file, const char *path_format, ...) PRINTF_LIKE(2);
/* Opens a file for reading and returns its descriptor. Anything but a regular file is refused
 * before it is opened, because opening a FIFO can block and opening a device can have side
 * effects. */
int file_open_regular(const char *path_format, ...) PRINTF_LIKE(1);
/* Whether `size` bytes may be written to the file system of `fd`. They must leave as much again
 * free, since the target may need the disk too, and be well within the limit on file sizes, since
 * passing it raises a signal. */
bool file_has_room(int fd, uint64_t size);
