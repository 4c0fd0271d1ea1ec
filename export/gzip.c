#include "export/gzip.h"

#include <zlib.h>

enum {
    GZIP_WINDOW = MAX_WBITS + 16, /* zlib's way to ask for a gzip header */
    MEMORY_LEVEL = 8,
};

struct gzip {
    FILE *out;
    z_stream deflater;
};

static void gzip_deinit(struct gzip *gzip)
{
    deflateEnd(&gzip->deflater);
}

static void drain(struct gzip *gzip, int flush)
{
    Bytef compressed[16384];
    do {
        gzip->deflater.next_out = compressed;
        gzip->deflater.avail_out = sizeof(compressed);
        deflate(&gzip->deflater, flush);
        fwrite(compressed, 1, sizeof(compressed) - gzip->deflater.avail_out, gzip->out);
    } while (!gzip->deflater.avail_out);
}

static ssize_t compress_bytes(void *cookie, const char *bytes, size_t size)
{
    struct gzip *gzip = cookie;
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, UINT_MAX);
        gzip->deflater.next_in = (Bytef *)bytes + done;
        gzip->deflater.avail_in = part;
        drain(gzip, Z_NO_FLUSH);
    }
    return ferror(gzip->out) ? 0 : (ssize_t)size;
}

int gzip_write(FILE *out, format_writer *write, const struct profile *profile,
               const struct export_options *options)
{
    CLEANUP(gzip_deinit) struct gzip gzip = {.out = out};
    if (deflateInit2(&gzip.deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_no_memory();
    FILE *plain = fopencookie(&gzip, "w", (cookie_io_functions_t){.write = compress_bytes});
    if (!plain)
        return error_no_memory();
    int code = write(plain, profile, options);
    fclose(plain);
    drain(&gzip, Z_FINISH);
    return code;
}
