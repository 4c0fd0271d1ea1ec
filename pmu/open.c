#include "pmu/open.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/files.h"

int event_open(const struct perf_event_attr *attr, struct event_site site, int group_fd)
{
    /* The kernel writes to the attributes when it refuses their size. */
    struct perf_event_attr copy = *attr;
    copy.size = sizeof(copy);
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (site.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    long fd = syscall(SYS_perf_event_open, &copy, site.pid, site.cpu, group_fd, flags);
    return fd < 0 ? error_negative(errno) : (int)fd;
}

int event_apply_filter(int fd, const struct event_spec *event)
{
    if (!event->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) == 0)
        return 0;
    return error_errno("the kernel refuses the filter '%s' for '%s'", event->filter, event->name);
}

int paranoid_level(void)
{
    long long level;
    if (file_read_number(&level, "/proc/sys/kernel/perf_event_paranoid") < 0)
        return INT_MIN;
    return (int)level;
}
