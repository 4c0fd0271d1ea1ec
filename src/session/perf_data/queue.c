#include "session/perf_data/queue.h"

enum {
    /* Twice what perf's buffers hold by default on a machine with 128 CPUs. */
    MOST_BYTES = 128 << 20
};

static bool comes_before(const struct queue_slot *a, const struct queue_slot *b)
{
    return a->time != b->time ? a->time < b->time : a->number < b->number;
}

struct queued_record *record_queue_new_item(struct record_queue *queue, size_t size, bool is_copy)
{
    struct queued_record *item = !is_copy && queue->spares
                                     ? EXCHANGE(queue->spares, queue->spares->next)
                                     : malloc(sizeof(*item) + (is_copy ? size : 0));
    if (!item)
        return NULL;
    item->counts = (struct reader){0};
    item->size = sizeof(*item) + size;
    item->next = NULL;
    item->is_copy = is_copy;
    return item;
}

void record_queue_give_back(struct record_queue *queue, struct queued_record *item)
{
    if (item->is_copy)
        free(item);
    else
        item->next = EXCHANGE(queue->spares, item);
}

int record_queue_add(struct record_queue *queue, uint64_t time, struct queued_record *item)
{
    struct queue_slot added = {time, queue->added++, item};
    int place = vec_push(&queue->heap, added);
    if (place < 0) {
        free(item);
        return place;
    }
    struct queue_slot *heap = queue->heap.items;
    for (; place && comes_before(&added, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = added;
    queue->bytes += item->size;
    return 0;
}

bool record_queue_is_full(const struct record_queue *queue)
{
    return queue->bytes > MOST_BYTES;
}

struct queued_record *record_queue_take(struct record_queue *queue, uint64_t limit)
{
    struct queue_slot *heap = queue->heap.items;
    if (!queue->heap.count || (heap[0].time > limit && !record_queue_is_full(queue)))
        return NULL;
    struct queued_record *earliest = heap[0].item;
    size_t count = --queue->heap.count, place = 0;
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (comes_before(&heap[count], &heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = heap[count];
    queue->bytes -= earliest->size;
    return earliest;
}

void record_queue_deinit(struct record_queue *queue)
{
    vec_each(slot, &queue->heap)
        free(slot->item);
    vec_deinit(&queue->heap);
    while (queue->spares)
        free(EXCHANGE(queue->spares, queue->spares->next));
}
