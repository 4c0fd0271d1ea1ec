/* For programs that test libptk through ptk.h alone. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dirent.h>
#include <errno.h>
#include <ptk.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define OK(call)                                                                                   \
    do {                                                                                           \
        if ((call) != 0)                                                                           \
            fail_msg("%s: %s", #call, ptk_error_message());                                        \
    } while (0)

#define FAILS(call, code, words)                                                                   \
    do {                                                                                           \
        assert_int_equal(call, -(code));                                                           \
        if (!strstr(ptk_error_message(), words))                                                   \
            fail_msg("'%s' lacks '%s'", ptk_error_message(), words);                               \
    } while (0)

#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED 1
#else
#define IS_SANITIZED 0
#endif

static inline int count_entries(const char *path)
{
    int count = -2;
    DIR *folder = opendir(path);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static inline int count_descriptors(void)
{
    return count_entries("/proc/self/fd");
}

/* Causes exactly so many page faults. */
__attribute__((no_sanitize_address)) static inline void touch_pages(size_t count)
{
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, count * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        memory[i * page] = 1;
    munmap((void *)memory, count * page);
}

/* The exit status of a forked child that returns check(object). */
static inline int status_in_child(int (*check)(void *object), void *object)
{
    pid_t child = fork();
    if (child == 0)
        _exit(check(object));
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}
