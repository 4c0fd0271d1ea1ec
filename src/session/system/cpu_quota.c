#include "session/system/cpu_quota.h"

#include <sched.h>

#include "base/clock.h"
#include "base/files.h"

#define NOT_READ UINT64_MAX

/* Version 1 writes -1 for no quota, and version 2 "max". */
static uint64_t read_millicpus(const struct cgroup_folder *folder)
{
    long long quota = 0, period = 0;
    char text[64];
    if (folder->is_version_1) {
        if (file_read_number(&quota, "%s/cpu.cfs_quota_us", folder->path) == 0 && quota > 0)
            file_read_number(&period, "%s/cpu.cfs_period_us", folder->path);
    } else if (file_read_text(text, sizeof(text), "%s/cpu.max", folder->path) < 0 ||
               sscanf(text, "%lld %lld", &quota, &period) != 2) {
        return 0;
    }
    return quota > 0 && period > 0 ? (uint64_t)(quota * 1000 / period) : 0;
}

static uint64_t read_throttled(const struct cgroup_folder *folder)
{
    char text[1024];
    if (file_read_text(text, sizeof(text), "%s/cpu.stat", folder->path) < 0)
        return NOT_READ;
    return folder->is_version_1 ? cgroup_number_after(text, "throttled_time")
                                : cgroup_number_after(text, "throttled_usec") * NS_PER_US;
}

int cpu_quota_read(struct cpu_quota *quota, const struct cgroup_folder *folder)
{
    if (strcmp(folder->path, quota->folder.path) != 0) {
        quota->folder = *folder;
        quota->counters.count = quota->millicpus = quota->has_throttled = 0;
    }
    /* The path of a cgroup outside ptk's cgroup namespace leads out of the mount. */
    if (!folder->path[0] || strstr(folder->path, "/.."))
        return 0;
    struct cgroup_folder level = *folder;
    uint64_t longest = 0, smallest = 0;
    size_t depth = 0;
    do {
        if (depth == quota->counters.count)
            TRY(vec_push(&quota->counters, NOT_READ));
        uint64_t millicpus = read_millicpus(&level);
        uint64_t now = millicpus ? read_throttled(&level) : NOT_READ;
        uint64_t before = EXCHANGE(quota->counters.items[depth], now);
        if (millicpus && (!smallest || millicpus < smallest))
            smallest = millicpus;
        /* Levels may be throttled at the same time, so their times do not add up. */
        if (now != NOT_READ && now > before && now - before > longest) {
            longest = now - before;
            quota->millicpus = millicpus;
            quota->has_throttled = true;
        }
        depth++;
    } while (cgroup_go_up(&level));
    quota->throttled_ns += longest;
    if (!quota->has_throttled)
        quota->millicpus = smallest;
    return 0;
}

int cpu_quota_follow(struct cpu_quota *quota, pid_t tid)
{
    char task[16];
    snprintf(task, sizeof(task), "%d", tid);
    struct cgroup_folder folder;
    bool exists = cgroup_find(task, "cpu", &folder);
    /* Version 1 shows a thread that is exiting in the root. */
    bool may_be_exiting = folder.is_version_1 && !folder.path[folder.mount_length];
    bool stays = !exists || (may_be_exiting && quota->folder.path[0]);
    return cpu_quota_read(quota, stays ? &quota->folder : &folder);
}

void cpu_quota_deinit(struct cpu_quota *quota)
{
    vec_deinit(&quota->counters);
}

size_t cpu_quota_own_cpus(void)
{
    cpu_set_t allowed[8192 / CPU_SETSIZE]; /* the most CPUs that Linux supports */
    CLEANUP(cpu_quota_deinit) struct cpu_quota quota = {0};
    if (sched_getaffinity(0, sizeof(allowed), allowed) < 0 ||
        cpu_quota_follow(&quota, gettid()) < 0)
        return 1;
    size_t cpus = CPU_COUNT_S(sizeof(allowed), allowed);
    return quota.millicpus ? MAX(MIN(cpus, quota.millicpus / 1000), 1) : cpus;
}
