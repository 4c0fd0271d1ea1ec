#include "session/perf_data/stream.h"

#include <fcntl.h>
#include <zstd.h>

#include "base/prefetch.h"
#include "base/reader.h"
#include "session/perf_data/pager.h"
#include "unwind/guarded_map.h"

enum {
    BUFFER_SIZE = 256 << 10 /* a record has less than 64 KiB */
};

struct buffer {
    uint8_t *bytes;
    size_t next, end;
};

struct perf_stream {
    struct source *pipe; /* or NULL for a file */
    int fd;
    uint64_t offset, left;
    struct buffer stored;
    struct guarded_map *map; /* if set, `stored` is the whole file */
    struct pager pager;

    /* All compressed records together are one zstd stream, so a record may begin in one of them and
     * end in the next. */
    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed; /* points into `stored` */
    bool may_have_more;   /* zstd has filled the buffer, and may hold more output */
    struct buffer unpacked;
    const char *defect;
};

static int create(struct perf_stream settings, struct perf_stream **stream)
{
    AUTO_CLOSE int fd = settings.fd;
    AUTO_FREE uint8_t *bytes = malloc(BUFFER_SIZE);
    if (!bytes || !(*stream = malloc(sizeof(**stream))))
        return error_no_memory();
    **stream = settings;
    (*stream)->fd = TAKE_FD(fd);
    (*stream)->stored.bytes = TAKE(bytes);
    return 0;
}

/* Most of a recording is stack copies, of which a walk reads little. */
static void map_file(struct perf_stream *stream)
{
    struct pager *pager = &stream->pager;
    if (!(stream->map = guarded_map_create(stream->fd, &pager->bytes, &pager->size)))
        return;
    size_t start = MIN(stream->offset, pager->size), size = MIN(stream->left, pager->size - start);
    free(stream->stored.bytes);
    stream->stored = (struct buffer){(uint8_t *)pager->bytes, start, start + size};
    stream->left -= size;
}

int perf_stream_from_file(int fd, uint64_t offset, uint64_t size, struct perf_stream **stream)
{
    int own = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (own < 0)
        return error_errno("cannot open it");
    TRY(create((struct perf_stream){.fd = own, .offset = offset, .left = size}, stream));
    map_file(*stream);
    return 0;
}

int perf_stream_from_pipe(struct source *source, struct perf_stream **stream)
{
    return create((struct perf_stream){.pipe = source, .fd = -1}, stream);
}

void perf_stream_destroy(struct perf_stream *stream)
{
    if (!stream)
        return;
    cleanup_close(&stream->fd);
    ZSTD_freeDStream(stream->zstd);
    if (!stream->map)
        free(stream->stored.bytes);
    guarded_map_destroy(stream->map);
    free(stream->unpacked.bytes);
    free(stream);
}

static void drop_taken_bytes(struct buffer *buffer)
{
    buffer->end -= buffer->next;
    memmove(buffer->bytes, buffer->bytes + EXCHANGE(buffer->next, 0), buffer->end);
}

/* Returns how many bytes came. */
static int read_more(struct perf_stream *stream)
{
    struct buffer *buffer = &stream->stored;
    if (stream->map)
        return 0;
    drop_taken_bytes(buffer);
    size_t room = BUFFER_SIZE - buffer->end;
    ssize_t size;
    if (stream->pipe) {
        const char *bytes;
        size = (ssize_t)MAX(MIN(room, span_length(source_ahead(stream->pipe))), 1);
        if (!TRY(source_take(stream->pipe, size, &bytes)))
            return 0;
        memcpy(buffer->bytes + buffer->end, bytes, size);
    } else {
        size = pread(stream->fd, buffer->bytes + buffer->end, MIN(room, stream->left),
                     (off_t)stream->offset);
        if (size < 0)
            return error_errno("cannot read its data");
        stream->offset += size;
        stream->left -= size;
    }
    buffer->end += size;
    return (int)size;
}

/* Samples with a stack copy are large, and nearly all of one size. So the processor cannot guess
 * where the next ones begin, but this can. Each ends with the length of its copy. */
static void prefetch_next(const struct buffer *buffer, size_t size)
{
    enum {
        LARGE = 1024,
        AHEAD = 4,
        END_BYTES = 16,
        START_BYTES = 192,
    };
    if (size >= LARGE && buffer->end - buffer->next > (AHEAD + 1) * size)
        prefetch_bytes(buffer->bytes + buffer->next + AHEAD * size - END_BYTES,
                       END_BYTES + START_BYTES);
}

static bool take_record(struct perf_stream *stream, struct buffer *buffer,
                        struct raw_record *record)
{
    size_t held = buffer->end - buffer->next, header_size = sizeof(record->header);
    if (held < header_size)
        return false;
    memcpy(&record->header, buffer->bytes + buffer->next, header_size);
    if (record->header.size < header_size)
        stream->defect = "damaged";
    if (stream->defect || record->header.size > held)
        return false;
    record->body = buffer->bytes + buffer->next + header_size;
    record->body_size = record->header.size - header_size;
    record->is_lasting = stream->map && buffer == &stream->stored;
    buffer->next += record->header.size;
    if (record->is_lasting)
        prefetch_next(buffer, record->header.size);
    return true;
}

static int begin_unpacking(struct perf_stream *stream, const struct raw_record *record)
{
    if (!stream->zstd &&
        (!(stream->unpacked.bytes = malloc(BUFFER_SIZE)) || !(stream->zstd = ZSTD_createDStream())))
        return error_no_memory();
    struct reader body = reader_over(record->body, record->body_size);
    size_t size = record->header.type == USER_RECORD_COMPRESSED2 ? reader_u64(&body) : body.left;
    stream->packed = (ZSTD_inBuffer){reader_take(&body, size), size, 0};
    if (body.failed)
        stream->defect = "damaged";
    return 0;
}

static void unpack_more(struct perf_stream *stream)
{
    struct buffer *buffer = &stream->unpacked;
    drop_taken_bytes(buffer);
    ZSTD_outBuffer out = {buffer->bytes, BUFFER_SIZE, buffer->end};
    if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &stream->packed)))
        stream->defect = "damaged";
    buffer->end = out.pos;
    stream->may_have_more = out.pos == out.size;
}

int perf_stream_next(struct perf_stream *stream, struct raw_record *record)
{
    while (!stream->defect) {
        if (take_record(stream, &stream->unpacked, record))
            return 1;
        if (stream->packed.pos < stream->packed.size || stream->may_have_more) {
            unpack_more(stream);
        } else if (take_record(stream, &stream->stored, record)) {
            uint32_t type = record->header.type;
            if (type != USER_RECORD_COMPRESSED && type != USER_RECORD_COMPRESSED2)
                return 1;
            TRY(begin_unpacking(stream, record));
        } else if (!stream->defect && !TRY(read_more(stream))) {
            bool has_rest = stream->stored.next < stream->stored.end ||
                            stream->unpacked.next < stream->unpacked.end;
            if (has_rest || stream->left || (stream->pipe && stream->pipe->cut))
                stream->defect = "cut short";
            break;
        }
    }
    return 0;
}

int perf_stream_take_payload(struct perf_stream *stream, uint64_t size, uint8_t *bytes)
{
    struct buffer *buffer = &stream->stored;
    /* perf never packs a record that has a payload. */
    if (stream->packed.pos < stream->packed.size)
        stream->defect = "damaged";
    while (size && !stream->defect) {
        if (buffer->next == buffer->end && !TRY(read_more(stream)))
            stream->defect = "cut short";
        size_t part = MIN(size, buffer->end - buffer->next);
        if (bytes)
            bytes = mempcpy(bytes, buffer->bytes + buffer->next, part);
        buffer->next += part;
        size -= part;
    }
    return !stream->defect;
}

struct pager *perf_stream_plan_paging(struct perf_stream *stream, size_t streams, size_t waiting)
{
    enum {
        STEPS_OF_ALL = 4 << 20,
        LEAST_STEP = 256 << 10,
    };
    struct pager *pager = &stream->pager;
    if (!pager->step)
        pager->step = roundup(STEPS_OF_ALL / streams, LEAST_STEP);
    return stream->map && pager_plan(pager, stream->stored.next, waiting / streams + pager->step)
               ? pager
               : NULL;
}

const char *perf_stream_defect(const struct perf_stream *stream)
{
    return stream->map && guarded_map_has_faulted(stream->map) ? "cut short" : stream->defect;
}
