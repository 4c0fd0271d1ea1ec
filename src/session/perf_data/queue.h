/* Holds a recording's records until their turn in time order. perf writes one CPU's buffer after
 * another, so a record may come in the file long after later ones. */
#pragma once

#include "base/reader.h"
#include "base/vec.h"
#include "pmu/sampling/record.h"

struct queued_record {
    struct record record;       /* points into `words`, or into the mapped file */
    struct reader counts;       /* a sample's PERF_SAMPLE_READ part */
    uint32_t event;             /* among the header's */
    uint32_t size;              /* of this and the record */
    struct queued_record *next; /* in the list that holds it, outside the heap */
    bool is_copy;
    uint64_t words[]; /* a copy of the record, unless it is a sample in a mapped file */
};

struct queue_slot {
    uint64_t time, number;
    struct queued_record *item;
};

/* A zeroed one is empty. */
struct record_queue {
    VEC(struct queue_slot) heap;
    uint64_t added;
    size_t bytes;
    struct queued_record *spares; /* without `words` */
};

/* An item for a record of `size` bytes, with room for a copy if asked; or NULL. Free it, or better
 * give it back. */
struct queued_record *record_queue_new_item(struct record_queue *queue, size_t size, bool is_copy);
void record_queue_give_back(struct record_queue *queue, struct queued_record *item);

/* Takes `item`, which is from malloc, also on failure. Records with equal times keep their order.
 */
int record_queue_add(struct record_queue *queue, uint64_t time, struct queued_record *item);
/* Gives the earliest record, for the caller to free, if its time is at most `limit` or the queue
 * holds too much. Otherwise gives NULL. */
struct queued_record *record_queue_take(struct record_queue *queue, uint64_t limit);
bool record_queue_is_full(const struct record_queue *queue);
void record_queue_deinit(struct record_queue *queue);
