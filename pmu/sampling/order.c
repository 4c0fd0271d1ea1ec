#include "pmu/sampling/order.h"

#include <string.h>

#include "base/prefetch.h"

/* Records are aligned to 8 bytes, so no word of one is split by the ring's end. */
static const void *ring_at(const struct ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->size - 1));
}

static uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static void release(const struct ring *ring, uint64_t tail)
{
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

/* A sample starts with header, identifier, ip, thread and time. Any other record ends with thread,
 * time and identifier. */
static inline int read_time(struct ring_cursor *cursor)
{
    const struct perf_event_header *header = ring_at(cursor->ring, cursor->tail);
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    if (header->size < (is_sample ? 40 : 32) || header->size % 8 ||
        header->size > cursor->head - cursor->tail || header->size > cursor->ring->size)
        return error_set(EPROTO, "the kernel's buffer holds a record of %u bytes", header->size);
    size_t offset = is_sample ? 32 : header->size - 16U;
    cursor->time = *(const uint64_t *)ring_at(cursor->ring, cursor->tail + offset);
    return 0;
}

/* Returns NULL if memory runs out. */
static const struct perf_event_header *whole_record(const struct ring_cursor *cursor,
                                                    void **unwrapped)
{
    const struct ring *ring = cursor->ring;
    const struct perf_event_header *header = ring_at(ring, cursor->tail);
    size_t before_end = ring->size - (cursor->tail & (ring->size - 1));
    if (header->size <= before_end)
        return header;
    if (*unwrapped || (*unwrapped = malloc(UINT16_MAX)))
        memcpy(mempcpy(*unwrapped, header, before_end), ring->data, header->size - before_end);
    return *unwrapped;
}

/* Samples with a stack copy are large, and nearly all of one size. So the processor cannot guess
 * where the next ones lie, but this can. Their ends say how much of the copy is valid. */
static void prefetch_next(const struct ring_cursor *cursor, size_t size)
{
    enum {
        LARGE = 1024,
        START_BYTES = 16 * CACHE_LINE,
    };
    if (size < LARGE && cursor->head - cursor->tail > LARGE)
        prefetch(ring_at(cursor->ring, cursor->tail + LARGE / 2));
    if (size < LARGE || cursor->head - cursor->tail < 2 * size)
        return;
    for (size_t offset = 0; offset < START_BYTES; offset += CACHE_LINE)
        prefetch(ring_at(cursor->ring, cursor->tail + offset));
    prefetch(ring_at(cursor->ring, cursor->tail + 2 * size - sizeof(uint64_t)));
    prefetch(ring_at(cursor->ring, cursor->tail + 2 * size));
}

static inline void sift_down(struct ring_cursor *heap, size_t count, size_t parent)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && heap[child + 1].time < heap[child].time)
            child++;
        if (heap[parent].time <= heap[child].time)
            return;
        struct ring_cursor earlier = heap[child];
        heap[child] = heap[parent];
        heap[parent] = earlier;
    }
}

/* Whatever a record depends on was published before it. So once every head has been read a second
 * time, all that the records of the first reading depend on is in sight. Returns how many rings
 * have records that are due. */
static int fill_heap(struct ring_order *order, const struct ring *rings, size_t count)
{
    TRY(vec_reserve(&order->heap, count));
    struct ring_cursor *heap = order->heap.items;
    for (size_t i = 0; i < count; i++)
        heap[i] = (struct ring_cursor){
            .ring = &rings[i], .tail = rings[i].control->data_tail, .due = ring_head(&rings[i])};
    int due = 0;
    order->heap.count = 0;
    for (size_t i = 0; i < count; i++) {
        heap[i].head = ring_head(&rings[i]);
        if (heap[i].head == heap[i].tail)
            continue;
        TRY(read_time(&heap[i]));
        due += heap[i].tail < heap[i].due;
        heap[order->heap.count++] = heap[i];
    }
    for (size_t i = order->heap.count / 2; i--;)
        sift_down(heap, order->heap.count, i);
    return due;
}

int ring_order_lend(struct ring_order *order, const struct ring *rings, size_t count,
                    loan_handler *handler, void *context)
{
    enum {
        RELEASE_STEP = 4096
    };
    TRY(vec_extend(&order->unwrapped, count));
    for (int due = TRY(fill_heap(order, rings, count)); due;) {
        struct ring_cursor *first = order->heap.items;
        struct ring_loan loan = {
            first->ring, whole_record(first, &order->unwrapped.items[first->ring - rings]), 0};
        if (!loan.record)
            return error_no_memory();
        uint64_t start = first->tail;
        first->tail += loan.record->size;
        prefetch_next(first, loan.record->size);
        /* The kernel reads the tail for every record, so each store costs the target a cache miss.
         */
        if (first->tail == first->head || first->tail / RELEASE_STEP != start / RELEASE_STEP)
            loan.new_tail = first->tail;
        TRY(handler(context, &loan));
        due -= start < first->due && first->tail >= first->due;
        if (first->tail == first->head)
            *first = order->heap.items[--order->heap.count];
        else
            TRY(read_time(first));
        sift_down(order->heap.items, order->heap.count, 0);
    }
    return 0;
}

void ring_loan_return(const struct ring_loan *loan)
{
    if (loan->new_tail)
        release(loan->ring, loan->new_tail);
}

void ring_order_settle(struct ring_order *order)
{
    vec_each(cursor, &order->heap)
        release(cursor->ring, cursor->tail);
    order->heap.count = 0;
}

struct brief_borrower {
    record_handler *handler;
    void *context;
};

static int borrow_briefly(void *context, const struct ring_loan *loan)
{
    const struct brief_borrower *borrower = context;
    int code = borrower->handler(borrower->context, loan->ring, loan->record);
    ring_loan_return(loan);
    return code;
}

int ring_order_drain(struct ring_order *order, const struct ring *rings, size_t count,
                     record_handler *handler, void *context)
{
    int code = ring_order_lend(order, rings, count, borrow_briefly,
                               &(struct brief_borrower){handler, context});
    ring_order_settle(order);
    return code;
}

void ring_order_deinit(struct ring_order *order)
{
    vec_deinit(&order->heap);
    vec_each(record, &order->unwrapped)
        free(*record);
    vec_deinit(&order->unwrapped);
}
