#include "base/files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

/* Declares `path` from the calling function's format and arguments. */
#define FORMAT_PATH(format)                                                                        \
    char path[PATH_MAX];                                                                           \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    int path_length = vsnprintf(path, sizeof(path), format, arguments);                            \
    va_end(arguments);                                                                             \
    if (path_length >= (int)sizeof(path))                                                          \
    return error_set(ENAMETOOLONG, "the path %.64s... is too long", path)

int file_read_text(char *text, size_t size, const char *path_format, ...)
{
    text[0] = '\0';
    FORMAT_PATH(path_format);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot read %s", path);
    size_t length = 0;
    for (ssize_t got = 1; got && length < size - 1; length += got) {
        got = read(fd, text + length, size - 1 - length);
        if (got < 0)
            return error_errno("cannot read %s", path);
    }
    if (length && text[length - 1] == '\n')
        length--;
    text[length] = '\0';
    return (int)length;
}

int file_read_number(long long *number, const char *path_format, ...)
{
    FORMAT_PATH(path_format);
    char text[32], *end;
    TRY(file_read_text(text, sizeof(text), "%s", path));
    long long value = strtoll(text, &end, 10);
    if (end == text)
        return error_set(EINVAL, "%s holds no number", path);
    *number = value;
    return 0;
}

int file_open_text(FILE **file, const char *path_format, ...)
{
    FORMAT_PATH(path_format);
    *file = fopen(path, "re");
    return *file ? 0 : error_errno("cannot read %s", path);
}

int file_open_regular(const char *path_format, ...)
{
    FORMAT_PATH(path_format);
    AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0)
        return error_errno("cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(EINVAL, "%s is not a regular file", path);
    char same_file[40];
    snprintf(same_file, sizeof(same_file), "/proc/thread-self/fd/%d", place);
    int fd = open(same_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? error_errno("cannot open %s", path) : fd;
}
