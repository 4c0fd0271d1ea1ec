/* Cuts the data of a perf.data file into records, and unpacks those that `perf record -z` packed.
 */
#pragma once

#include <linux/perf_event.h>

#include "export/source.h"

/* The types of the records that perf itself writes, beside the kernel's. */
enum perf_user_record {
    USER_RECORD_ATTR = 64,
    USER_RECORD_EVENT_TYPE = 65,
    USER_RECORD_TRACING_DATA = 66,
    USER_RECORD_BUILD_ID = 67,
    USER_RECORD_FINISHED_ROUND = 68,
    USER_RECORD_AUXTRACE_INFO = 70,
    USER_RECORD_AUXTRACE = 71,
    USER_RECORD_STAT = 76,
    USER_RECORD_EVENT_UPDATE = 78,
    USER_RECORD_FEATURE = 80,
    USER_RECORD_COMPRESSED = 81,
    USER_RECORD_COMPRESSED2 = 83,
    USER_RECORD_LAST_KNOWN = 84,
};

/* A record as it lies in a buffer, where it may not be aligned. */
struct raw_record {
    struct perf_event_header header;
    const uint8_t *body;
    size_t body_size;
    bool is_lasting; /* it lies in a mapped file, and is valid as long as its stream */
};

struct pager;
struct perf_stream;

/* `size` bytes of `fd` from `offset` on. Takes a duplicate of the descriptor. */
int perf_stream_from_file(int fd, uint64_t offset, uint64_t size, struct perf_stream **stream);
/* The rest of `source`, which it borrows. */
int perf_stream_from_pipe(struct source *source, struct perf_stream **stream);
void perf_stream_destroy(struct perf_stream *stream);

/* Returns 1 and a record that is valid until the next call, or 0 at the end of the sound part. */
int perf_stream_next(struct perf_stream *stream, struct raw_record *record);
/* Takes the data that follows the last record without being part of it. `bytes` is NULL to skip it.
 * Returns whether all of it was there. */
int perf_stream_take_payload(struct perf_stream *stream, uint64_t size, uint8_t *bytes);
/* Returns the pager of a mapped file if it has work to do, and NULL otherwise. The stream is one of
 * `streams`, whose waiting records are `waiting` bytes in all. */
struct pager *perf_stream_plan_paging(struct perf_stream *stream, size_t streams, size_t waiting);
/* After the end: "cut short" or "damaged", or NULL if the stream was whole. */
const char *perf_stream_defect(const struct perf_stream *stream);
