#include "unwind/guarded_map.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "unwind/symbols/fault_guard.h"

enum {
    MOST_MAPS = 512 /* a recording by 'perf record --threads' has a file for each CPU */
};

/* The signal handler searches these, so they have a fixed place and need no lock. */
static struct guarded_map {
    _Atomic bool is_taken, has_faulted;
    _Atomic uintptr_t start, end; /* `end` is set last and cleared first */
} maps[MOST_MAPS];

static bool is_allowed;
static uintptr_t page_size;

void guarded_maps_allow(void)
{
    sigset_t blocked;
    struct rlimit space;
    page_size = getpagesize();
    /* A blocked SIGBUS is fatal, and the mask has to stay as it is for a launched command. */
    is_allowed = pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 &&
                 !sigismember(&blocked, SIGBUS) && getrlimit(RLIMIT_AS, &space) == 0 &&
                 space.rlim_cur == RLIM_INFINITY;
}

void guarded_maps_prepare_thread(void)
{
    sigset_t bus_error;
    sigemptyset(&bus_error);
    sigaddset(&bus_error, SIGBUS);
    if (is_allowed)
        pthread_sigmask(SIG_UNBLOCK, &bus_error, NULL);
}

struct guarded_map *guarded_map_create(int fd, const uint8_t **bytes, size_t *size)
{
    struct stat file;
    if (!is_allowed || fstat(fd, &file) < 0)
        return NULL;
    void *start = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    for (struct guarded_map *map = maps; map < maps + MOST_MAPS; map++) {
        if (atomic_exchange(&map->is_taken, true))
            continue;
        fault_guard_retain();
        map->has_faulted = false;
        map->start = (uintptr_t)start;
        map->end = (uintptr_t)start + roundup((uintptr_t)file.st_size, page_size);
        *bytes = start;
        *size = file.st_size;
        return map;
    }
    munmap(start, file.st_size);
    return NULL;
}

void guarded_map_destroy(struct guarded_map *map)
{
    if (!map)
        return;
    uintptr_t end = atomic_exchange(&map->end, 0);
    munmap((void *)map->start, end - map->start);
    map->is_taken = false;
    fault_guard_release();
}

bool guarded_map_has_faulted(const struct guarded_map *map)
{
    return map->has_faulted;
}

bool guarded_maps_repair(void *address)
{
    for (struct guarded_map *map = maps; map < maps + MOST_MAPS; map++) {
        uintptr_t end = map->end, place = (uintptr_t)address;
        if (place >= end || place < map->start || map->end != end)
            continue;
        place -= place % page_size;
        map->has_faulted = true;
        return mmap((void *)place, end - place, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                    -1, 0) != MAP_FAILED;
    }
    return false;
}
