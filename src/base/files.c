#include "base/files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/format_path.h"
#include "base/vec.h"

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

int file_read_rest(int fd, char **text)
{
    AUTO_VEC VEC(char) bytes = {0};
    for (ssize_t got = 1; got; bytes.count += got) {
        TRY(vec_reserve(&bytes, bytes.count + 4096));
        got = read(fd, bytes.items + bytes.count, bytes.capacity - bytes.count);
        int code = errno;
        if (got < 0)
            return error_set(code, "%s", strerror(code));
    }
    bytes.items[bytes.count] = '\0';
    *text = TAKE(bytes.items);
    return (int)bytes.count;
}

int file_read_whole(char **text, const char *path_format, ...)
{
    FORMAT_PATH(path_format);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot read %s", path);
    int length = file_read_rest(fd, text);
    return length < 0 ? error_prefix(length, "cannot read %s", path) : length;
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

bool file_has_room(int fd, uint64_t size)
{
    struct statvfs disk;
    struct rlimit limit;
    return fstatvfs(fd, &disk) == 0 && size < disk.f_bavail * disk.f_frsize / 2 &&
           getrlimit(RLIMIT_FSIZE, &limit) == 0 && size < limit.rlim_cur / 2;
}
