#include "model/trace/call_sums.h"

int call_sums_add(struct call_sums *sums, const struct call *call)
{
    if (call->outcome == CALL_EXITED)
        return 0;
    int index = map_get(&sums->index, (uint32_t)call->id.number, call->id.is_32bit);
    if (index < 0) {
        index = TRY(vec_push(&sums->rows, (struct call_sum){.id = call->id}));
        TRY(map_put(&sums->index, (uint32_t)call->id.number, call->id.is_32bit, index));
    }
    struct call_sum *row = &sums->rows.items[index];
    if (call->outcome == CALL_UNFINISHED) {
        row->unfinished++;
        row->unfinished_ns += call->end - call->start;
        return 0;
    }
    row->calls++;
    row->errors += call_error(call) != 0;
    return call_is_timed(call) ? latency_add(&row->latency, call->end - call->start) : 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct call_sum *a = left, *b = right;
    int order = COMPARE(b->latency.total, a->latency.total);
    return order ? order : COMPARE(a->id.number, b->id.number);
}

void call_sums_sort(struct call_sums *sums)
{
    map_deinit(&sums->index);
    vec_sort(&sums->rows, compare_rows);
}

void call_sums_deinit(struct call_sums *sums)
{
    vec_each(row, &sums->rows)
        latency_deinit(&row->latency);
    vec_deinit(&sums->rows);
    map_deinit(&sums->index);
}
