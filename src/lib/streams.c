/* The C library lists every stream, and flushes or rewinds them all in fflush(NULL) and in exit,
 * also that of a forked child. It does so by number, and on the host's threads a number of the
 * sampler's is some file of the host's. So lib.mk sends the library's calls here, to be unlisted.
 */
#include <stdio.h>

/* In glibc's ABI, though in no header. fclose takes a stream that it has been called on. */
void _IO_un_link(FILE *file);

#define UNLISTED(open, parameters, arguments)                                                      \
    FILE *__real_##open parameters;                                                                \
    FILE *__wrap_##open parameters;                                                                \
    FILE *__wrap_##open parameters                                                                 \
    {                                                                                              \
        FILE *file = __real_##open arguments;                                                      \
        if (file)                                                                                  \
            _IO_un_link(file);                                                                     \
        return file;                                                                               \
    }

UNLISTED(fopen, (const char *path, const char *mode), (path, mode))
UNLISTED(fopen64, (const char *path, const char *mode), (path, mode))
UNLISTED(fdopen, (int fd, const char *mode), (fd, mode))
UNLISTED(fopencookie, (void *cookie, const char *mode, cookie_io_functions_t calls),
         (cookie, mode, calls))
