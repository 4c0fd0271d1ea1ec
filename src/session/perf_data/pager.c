#include "session/perf_data/pager.h"

#include <sys/mman.h>

enum {
    POPULATE_READ = 22, /* the advice of Linux 5.14, which older headers lack */
    /* A record that waited long may have brought a page back, so drops overlap. */
    STEPS_OVERLAPPED = 8,
    STEPS_DROPPED = 2,
};

bool pager_plan(struct pager *pager, size_t position, size_t behind)
{
    if (position < pager->due)
        return false;
    size_t start = position - position % pager->step, keep_from = position - MIN(behind, position);
    pager->due = start + pager->step;
    pager->position = start;
    pager->keep_from = keep_from - keep_from % pager->step;
    return true;
}

static void advise(const struct pager *pager, size_t start, size_t end, int advice)
{
    if (start < MIN(end, pager->size))
        madvise((void *)(pager->bytes + start), MIN(end, pager->size) - start, advice);
}

/* Each drop interrupts the process's other threads, so it waits until there is enough to drop. */
static void drop_at_least(struct pager *pager, size_t steps)
{
    size_t start = pager->dropped, end = pager->keep_from;
    if (end < start + steps * pager->step)
        return;
    pager->dropped = end;
    advise(pager, start - MIN(start, STEPS_OVERLAPPED * pager->step), end, MADV_DONTNEED);
}

void pager_drop_and_fetch(void *context)
{
    struct pager *pager = context;
    size_t next = pager->position + pager->step;
    advise(pager, next, next + pager->step, POPULATE_READ);
    drop_at_least(pager, STEPS_DROPPED);
}

void pager_drop_if_overdue(struct pager *pager)
{
    drop_at_least(pager, STEPS_DROPPED + 2);
}
