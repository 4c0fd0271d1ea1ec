/* Merges rings by time, handing out each record where it lies. */
#pragma once

#include "base/vec.h"
#include "pmu/sampling/ring.h"

/* The record is valid during the call only. A negative result ends the drain. */
typedef int record_handler(void *context, const struct ring *ring,
                           const struct perf_event_header *record);

struct ring_cursor {
    const struct ring *ring;
    uint64_t tail; /* of the next record */
    uint64_t time; /* of that record */
    uint64_t due;  /* records before this position go out in this drain */
    uint64_t head; /* those before this one go out if they are older than one that is due */
};

/* Working memory. A zeroed one is ready. */
struct ring_order {
    VEC(struct ring_cursor) heap;
    VEC(void *) unwrapped; /* by ring: for the one record of a drain that may cross its end */
};

/* Hands out at least every record that the rings held at the call. None goes out before a record of
 * another ring that it may depend on, as a sample does on a mapping. */
int ring_order_drain(struct ring_order *order, const struct ring *rings, size_t count,
                     record_handler *handler, void *context);

struct ring_loan {
    const struct ring *ring;
    const struct perf_event_header *record;
    uint64_t new_tail; /* to tell the kernel once the record is done with, or 0 if that can wait */
};

typedef int loan_handler(void *context, const struct ring_loan *loan);

/* The same, but the kernel does not get the space back, so each record stays valid after its call.
 * Return the loans in their order. Then, also after a failure, call ring_order_settle. */
int ring_order_lend(struct ring_order *order, const struct ring *rings, size_t count,
                    loan_handler *handler, void *context);
void ring_loan_return(const struct ring_loan *loan);
void ring_order_settle(struct ring_order *order);

void ring_order_deinit(struct ring_order *order);
