#include "session/waits/links.h"

#include "base/clock.h"

/* The rings are not drained meanwhile. */
#define LONGEST_READ (10 * NS_PER_MS)
/* A list is kept longer each time, since programs make most of their sockets as they start. */
#define LONGEST_KEPT NS_PER_S
/* The budget of this long a time may be used at once, as is needed while a program starts. */
#define SAVINGS NS_PER_S
#define SHORTEST_PAUSE (5 * NS_PER_MS)

enum {
    PAUSE_PER_COST = 100,
    FRUGAL_PAUSE_PER_COST = 10000,
    /* An end that more processes hold, such as a jobserver's pipe, tells nothing about them. */
    MOST_HOLDERS = 16,
};

static void forget(struct links *links)
{
    map_deinit(&links->by_descriptor);
    map_deinit(&links->holders);
    map_deinit(&links->pairs);
    map_deinit(&links->traits);
}

void links_deinit(struct links *links)
{
    forget(links);
    vec_deinit(&links->endpoints);
}

static int add_bits(struct map *map, uint64_t key, unsigned bits)
{
    return map_put(map, key, 0, MAX(map_get(map, key, 0), 0) | bits);
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(((const struct endpoint *)left)->id, ((const struct endpoint *)right)->id);
}

static int index_endpoint(struct links *links, const struct map *firsts, size_t index)
{
    const struct endpoint *all = links->endpoints.items, *own = &all[index];
    TRY(map_put(&links->by_descriptor, pair_key(own->pid, own->fd), 0, index));
    TRY(map_put(&links->holders, own->id, own->pid, 0));
    int first = map_get(firsts, own->peer, 0);
    size_t count = 0;
    while (first >= 0 && first + count < links->endpoints.count && count <= MOST_HOLDERS &&
           all[first + count].id == own->peer)
        count++;
    for (size_t i = 0; i < count && count <= MOST_HOLDERS; i++)
        TRY(add_bits(&links->pairs, pair_key(own->pid, all[first + i].pid),
                     own->is_socket ? LINK_SOCKET : LINK_PIPE));
    bool is_connection = own->kind == ENDPOINT_ACCEPTED || own->kind == ENDPOINT_CONNECTED;
    bool serves = own->kind == ENDPOINT_ACCEPTED || own->kind == ENDPOINT_LISTENING;
    return add_bits(&links->traits, own->pid,
                    (serves ? TRAIT_SERVES : 0) |
                        (is_connection && first < 0 ? TRAIT_TALKS_OUTWARDS : 0));
}

static int index_all(struct links *links)
{
    vec_sort(&links->endpoints, compare_ids);
    CLEANUP(map_deinit) struct map firsts = {0};
    for (size_t i = links->endpoints.count; i--;)
        TRY(map_put(&firsts, links->endpoints.items[i].id, 0, i));
    for (size_t i = 0; i < links->endpoints.count; i++)
        TRY(index_endpoint(links, &firsts, i));
    return 0;
}

int links_refresh(struct links *links, const struct tasks *tasks, bool is_wanting)
{
    uint64_t now = clock_now_ns();
    bool may_have_changed = is_wanting || now > links->read_at + links->kept_for ||
                            tasks->profile->threads.count != links->threads_then;
    if (!tasks->host->threads || !may_have_changed || now < links->read_at + SHORTEST_PAUSE ||
        now + SAVINGS < links->paid_until)
        return 0;
    uint64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    CLEANUP(id_list_deinit) struct id_list pids = {0};
    const struct task *task;
    for (size_t i = 0; (task = tasks_at(tasks, i)); i++)
        if (task_is_live_thread(task) && task->tid == task->pid)
            TRY(vec_push(&pids, task->pid));
    forget(links);
    /* A part of the list would make connections within the target look as if they led outside. */
    if (TRY(tasks->host->threads->list_endpoints(&pids, before + LONGEST_READ, &links->endpoints)))
        TRY(index_all(links));
    uint64_t cost = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    links->read_at = now;
    links->kept_for = MIN(2 * links->kept_for + SHORTEST_PAUSE, LONGEST_KEPT);
    links->threads_then = tasks->profile->threads.count;
    links->paid_until = MAX(links->paid_until, now) +
                        cost * (links->is_frugal ? FRUGAL_PAUSE_PER_COST : PAUSE_PER_COST);
    return 0;
}

const struct endpoint *links_endpoint(const struct links *links, pid_t pid, int fd)
{
    int index = map_get(&links->by_descriptor, pair_key(pid, fd), 0);
    return index < 0 ? NULL : &links->endpoints.items[index];
}

bool links_holds(const struct links *links, pid_t pid, uint64_t endpoint)
{
    return map_get(&links->holders, endpoint, pid) >= 0;
}

unsigned links_between(const struct links *links, pid_t a, pid_t b)
{
    return MAX(map_get(&links->pairs, pair_key(a, b), 0), 0);
}

unsigned links_traits(const struct links *links, pid_t pid)
{
    return MAX(map_get(&links->traits, pid, 0), 0);
}
