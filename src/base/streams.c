/* The functions of files.h and output.h that open a stdio stream. They are in a separate file so
 * that libptk does not link them. lib/service.h explains why libptk must not open streams. */
#include <stdio_ext.h>

#include "base/files.h"
#include "base/format_path.h"
#include "base/output.h"

int file_open_text(FILE **file, const char *path_format, ...)
{
    FORMAT_PATH(path_format);
    *file = fopen(path, "re");
    return *file ? 0 : error_errno("cannot read %s", path);
}

int output_open(const char *path, struct output *output)
{
    int fd = TRY(output_open_fd(path, output));
    output->file = fdopen(fd, "w");
    if (output->file) {
        /* One thread writes it, and a lock for each small piece would be much of the cost. */
        __fsetlocking(output->file, FSETLOCKING_BYCALLER);
        return 0;
    }
    int code = error_errno("cannot write %s", path);
    close(fd);
    output_deinit(output);
    return code;
}
