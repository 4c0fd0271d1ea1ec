#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

bool fuzz_tries_all;

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: failed: %s (last error: %s)\n", file, line, condition, error_message());
    abort();
}

fuzz_target *fuzz_target_by_name(const char *name)
{
#define MATCH_TARGET(target)                                                                       \
    if (strcmp(name, #target) == 0)                                                                \
        return fuzz_##target;
    EACH_TARGET(MATCH_TARGET)
    fprintf(stderr, "there is no fuzz target '%s': see tests/fuzz/seeds\n", name);
    exit(2);
}

const char *fuzz_file(const void *bytes, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    }
    REQUIRE(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, size) == 0);
    return path;
}

char *fuzz_take_text(struct reader *input, char separator)
{
    const uint8_t *end = memchr(input->next, separator, input->left);
    size_t length = end ? (size_t)(end - input->next) : input->left;
    char *text = strndup(reader_take(input, length + !!end), length);
    REQUIRE(text);
    return text;
}
