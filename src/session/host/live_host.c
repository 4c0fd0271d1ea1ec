#include "session/host/live_host.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/files.h"
#include "session/host/loaded_elf.h"
#include "session/host/mounts.h"
#include "session/host/thread_holder.h"
#include "session/host/thread_inspector.h"
#include "session/target/procfs.h"

struct live_host {
    struct host base;
    const struct debug_search *debug;
    struct thread_inspector inspector;
    struct thread_holder holder;
};

static struct live_host *live(struct host *host)
{
    return (struct live_host *)host;
}

/* Opens the process's root folder, or returns -1 if that is the same as ours. */
static int open_foreign_root(pid_t pid)
{
    char path[40];
    snprintf(path, sizeof(path), "/proc/%d/root", pid);
    AUTO_CLOSE int our_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int their_root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat ours, theirs;
    if (our_root < 0 || their_root < 0 || fstat(our_root, &ours) < 0 ||
        fstat(their_root, &theirs) < 0 ||
        (ours.st_ino == theirs.st_ino && mount_id(our_root) == mount_id(their_root)))
        return -1;
    return TAKE_FD(their_root);
}

/* The process may be in a container or gone, and the file deleted or replaced. The plain path comes
 * last, so that a failure speaks of it. */
static int open_candidate(int attempt, const char *path, const struct record_mapping *mapping)
{
    pid_t pid = (pid_t)mapping->pid;
    switch (attempt) {
    case 0:
        return file_open_regular("/proc/%d/root%s", pid, path);
    case 1:
        return file_open_regular("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
                                 mapping->start + mapping->length);
    case 2:
        return file_open_regular("/proc/%d/exe", pid);
    default:
        return file_open_regular("%s", path);
    }
}

/* A memfd or a deleted file can be opened through a descriptor that the process still has. */
static int open_by_descriptor(struct host *host, const char *path,
                              const struct record_mapping *mapping, struct image *image)
{
    enum {
        MOST_DESCRIPTORS = 4096
    };
    char folder[40], link[PATH_MAX];
    snprintf(folder, sizeof(folder), "/proc/%d/fd", (pid_t)mapping->pid);
    DIR *listing = opendir(folder);
    if (!listing)
        return -ENOENT;
    int code = -ENOENT, left = MOST_DESCRIPTORS;
    for (const struct dirent *entry; code < 0 && left-- && (entry = readdir(listing));) {
        ssize_t length = readlinkat(dirfd(listing), entry->d_name, link, sizeof(link));
        if (length >= (ssize_t)strlen(path) && memcmp(link, path, strlen(path)) == 0)
            code = image_open(file_open_regular("%s/%s", folder, entry->d_name), path,
                              mapping->build_id, mapping->inode, live(host)->debug, image);
    }
    closedir(listing);
    return code;
}

/* Only root may open a mapping itself, so other users need these two ways. */
static bool open_lost_file(struct host *host, const char *path,
                           const struct record_mapping *mapping, struct image *image)
{
    return open_by_descriptor(host, path, mapping, image) == 0 ||
           image_open(loaded_elf_copy(mapping), path, mapping->build_id, 0, live(host)->debug,
                      image) == 0;
}

static int open_image(struct host *host, const char *path, const struct record_mapping *mapping,
                      struct image *image)
{
    enum {
        CANDIDATES = 4
    };
    if (strcmp(path, "[vdso]") == 0)
        return image_open_own_vdso(image);
    int code = -ENOENT;
    for (int i = 0; i < CANDIDATES && code < 0 && code != -ENOMEM; i++)
        code = image_open(open_candidate(i, path, mapping), path, mapping->build_id, mapping->inode,
                          live(host)->debug, image);
    if (code == -ENOENT || code == -ESTALE)
        code = open_lost_file(host, path, mapping, image) ? 0 : code;
    if (code == -ESTALE)
        error_write("its file was replaced by another build");
    if (code == 0) {
        image->root = open_foreign_root((pid_t)mapping->pid);
        image->pins_mount = image->root >= 0 || mount_may_go(image->fd);
        if (mount_calls_for_copy(image->fd))
            image_replace_by_copy(image, path, live(host)->debug);
    }
    if (code == -ENOENT)
        error_write("its file was deleted before ptk could open it");
    if (code != -ENOENT && code != -ESTALE)
        return code;
    return error_remedy(code,
                        "root can read such a file through the running process; or restart it");
}

static int open_kernel_symbols(const struct host *host, struct symbolizer **symbolizer)
{
    return symbolizer_open_kernel(((const struct live_host *)host)->debug->uses_cache, symbolizer);
}

/* No link may lead out of the process's root. */
static int open_path(UNUSED struct host *host, pid_t pid, const char *path)
{
    char root_path[40];
    snprintf(root_path, sizeof(root_path), "/proc/%d/root", pid);
    AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    return fd < 0 && (root < 0 || errno != ENOENT) ? open(path, O_PATH | O_CLOEXEC) : fd;
}

static time_t unix_time_before(clockid_t clock, uint64_t moment)
{
    return (time_t)((clock_read_ns(CLOCK_REALTIME) - clock_read_ns(clock) + moment) / NS_PER_S) - 1;
}

static struct host_process describe_process(UNUSED struct host *host, pid_t pid, uint64_t began)
{
    struct host_process process = {pid, geteuid(),
                                   .born = unix_time_before(CLOCK_MONOTONIC, began)};
    struct thread_status status;
    if (!began && procfs_thread_status(pid, &status) == 0)
        process.born =
            unix_time_before(CLOCK_BOOTTIME, status.started * (NS_PER_S / sysconf(_SC_CLK_TCK)));
    char folder[16];
    snprintf(folder, sizeof(folder), "%d", pid);
    int64_t ours = 0;
    procfs_clock_offset("self", &ours);
    int64_t theirs = ours;
    procfs_clock_offset(folder, &theirs);
    process.clock_lead = theirs - ours;
    procfs_status_number(pid, "NSpid", &process.inner_pid);
    procfs_status_number(pid, "Uid", &process.owner);
    return process;
}

static void describe_thread(pid_t tid, struct host_thread *thread)
{
    struct thread_status status;
    if (procfs_thread_status(tid, &status) < 0)
        return;
    snprintf(thread->name, sizeof(thread->name), "%s", status.name);
    thread->state = status.state == 'R' ? RUN_READY : RUN_BLOCKED;
}

static bool has_ended(pid_t tid)
{
    struct thread_status status;
    int code = procfs_thread_status(tid, &status);
    return code < 0 ? code == -ENOENT || code == -ESRCH : status.state == 'Z';
}

static enum exit_state poll_exit(pid_t pid, uint64_t *cpu_time)
{
    clockid_t clock;
    struct timespec used;
    struct task_stat stat;
    if (clock_getcpuclockid(pid, &clock) != 0 || procfs_process_stat(pid, &stat) < 0 ||
        !(stat.field[STAT_FLAGS] & STAT_FLAG_EXITING) || clock_gettime(clock, &used) < 0)
        return EXIT_OVER;
    *cpu_time = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
    /* The state is the first thread's, and the one that frees the memory may be another. */
    if (stat.state == 'Z' || stat.state == 'X')
        return stat.field[STAT_THREADS] > 1 ? EXIT_READY : EXIT_OVER;
    return stat.state == 'R' ? EXIT_READY : EXIT_BLOCKED;
}

static bool look_at_thread(struct host *host, struct thread_handle thread, bool with_kernel_stack,
                           struct thread_look *look)
{
    return thread_inspector_look(&live(host)->inspector, thread, with_kernel_stack, look);
}

static bool bytes_fetched(struct host *host, struct thread_handle thread, uint64_t *bytes)
{
    return thread_inspector_bytes_fetched(&live(host)->inspector, thread, bytes);
}

static size_t read_memory(pid_t tid, uint64_t address, size_t size, void *bytes)
{
    struct iovec from = {(void *)address, size}, to = {bytes, size};
    ssize_t count = process_vm_readv(tid, &to, 1, &from, 1, 0);
    return MAX(count, 0);
}

static ssize_t read_pieces(pid_t tid, const struct iovec *pieces, size_t count, void *bytes)
{
    struct iovec to = {bytes, 0};
    for (size_t i = 0; i < count; i++)
        to.iov_len += pieces[i].iov_len;
    ssize_t size = process_vm_readv(tid, &to, 1, pieces, count, 0);
    return size < 0 ? -errno : size;
}

static int hold(struct host *host, pid_t tid, struct registers *registers)
{
    return thread_holder_hold(&live(host)->holder, tid, registers);
}

static void release(struct host *host, bool waits)
{
    thread_holder_release(&live(host)->holder, waits);
}

static void destroy(struct host *host)
{
    thread_holder_deinit(&live(host)->holder);
    thread_inspector_deinit(&live(host)->inspector);
    free(host);
}

int live_host_create(const struct debug_search *debug, struct host **host)
{
    static const struct host_threads threads = {describe_thread, loaded_elf_each_mapping,
                                                look_at_thread,  bytes_fetched,
                                                read_memory,     hold,
                                                release,         read_pieces,
                                                has_ended,       poll_exit,
                                                endpoints_read,  thread_inspector_glance};
    struct live_host *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct live_host){
        {HOST_ISA, &threads, open_image, open_kernel_symbols, open_path, describe_process, destroy},
        .debug = debug};
    *host = &created->base;
    return 0;
}
