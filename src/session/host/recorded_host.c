#include "session/host/recorded_host.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "base/reader.h"
#include "unwind/symbols/elf_file.h"

#define WHERE_TO_LOOK                                                                              \
    "say where this build is with --debug-dir DIR, --sysroot DIR or --debuginfod, or unpack the "  \
    "output of 'perf archive' into ~/.debug"

struct recorded_host {
    struct host base;
    const struct recorded_machine *machine;
    const struct debug_search *debug;
    struct profile *profile;
    struct build_id kernel; /* a copy, since the naming threads read it */
    bool is_here;           /* it has this machine's name and kernel release */
};

int recorded_machine_add_build_id(struct recorded_machine *machine, const char *path,
                                  const char *build_id)
{
    int key = TRY(interner_add(&machine->paths, path, strlen(path)));
    int id = TRY(interner_add(&machine->build_ids, build_id, strlen(build_id)));
    return map_put(&machine->build_id_of_path, key, 0, id);
}

static const char *listed_build_id(const struct recorded_machine *machine, const char *path)
{
    int key = interner_find(&machine->paths, path, strlen(path));
    int id = key < 0 ? -1 : map_get(&machine->build_id_of_path, key, 0);
    return id < 0 ? "" : interner_text(&machine->build_ids, id);
}

/* perf puts a symbol's name after the path, and its address in place of the file offset. */
int recorded_machine_map_kernel(struct recorded_machine *machine,
                                const struct record_mapping *mapping)
{
    if (strncmp(mapping->path, RECORDED_KERNEL, strlen(RECORDED_KERNEL)) != 0)
        return 0;
    snprintf(machine->kernel_symbol, sizeof(machine->kernel_symbol), "%s",
             mapping->path + strlen(RECORDED_KERNEL));
    machine->kernel_address = mapping->file_offset;
    return mapping->build_id[0]
               ? recorded_machine_add_build_id(machine, RECORDED_KERNEL, mapping->build_id)
               : 0;
}

void recorded_machine_deinit(struct recorded_machine *machine)
{
    interner_deinit(&machine->paths);
    interner_deinit(&machine->build_ids);
    map_deinit(&machine->build_id_of_path);
}

static struct recorded_host *recorded(const struct host *host)
{
    return (struct recorded_host *)host;
}

static bool is_after_recording(const struct recorded_machine *machine, struct timespec time)
{
    struct timespec written = machine->written;
    return written.tv_sec && (time.tv_sec != written.tv_sec ? time.tv_sec > written.tv_sec
                                                            : time.tv_nsec > written.tv_nsec);
}

/* A new build often gets the inode number of the file that it replaces, but not its generation. */
static bool is_the_mapped_inode(const struct recorded_machine *machine, int fd,
                                const struct record_mapping *mapping)
{
    struct stat status;
    long generation = 0;
    if (fstat(fd, &status) < 0 || status.st_ino != mapping->inode ||
        is_after_recording(machine, status.st_mtim))
        return false;
    return !mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
           (uint32_t)generation == (uint32_t)mapping->generation;
}

static int open_in_sysroot(const struct recorded_host *host, const char *path)
{
    int fd = TRY(file_open_regular("%s/%s", host->debug->sysroot, path));
    int code = profile_add_notice(
        host->profile, NOTICE_RUN,
        "files without a build id in the recording were taken from --sysroot unchecked",
        "record with 'perf record --buildid-mmap'");
    if (code < 0)
        close(fd);
    return code < 0 ? code : fd;
}

/* perf stores no build ids in a pipe, with -z, or for files that held no sample's leaf. */
static int open_without_build_id(const struct recorded_host *host, const char *path,
                                 const struct record_mapping *mapping)
{
    if (host->debug->sysroot)
        return open_in_sysroot(host, path);
    /* A file that lost its end does not name its machine. */
    bool may_be_here = host->is_here || !host->machine->hostname;
    AUTO_CLOSE int fd = may_be_here ? file_open_regular("%s", path) : -1;
    if (fd >= 0 && is_the_mapped_inode(host->machine, fd, mapping))
        return TAKE_FD(fd);
    return error_remedy(error_set(ESTALE, "the recording has no build id for it, and this machine "
                                          "does not have the very file that ran"),
                        "name a copy of that machine's files with --sysroot DIR, or record with "
                        "'perf record --buildid-mmap'");
}

static int open_image(struct host *base, const char *path, const struct record_mapping *mapping,
                      struct image *image)
{
    const struct recorded_host *host = recorded(base);
    const char *build_id =
        mapping->build_id[0] ? mapping->build_id : listed_build_id(host->machine, mapping->path);
    if (strcmp(path, "[vdso]") == 0) {
        if (image_open_own_vdso(image) >= 0 &&
            (build_id[0] ? strcmp(module_build_id(image->module), build_id) == 0 : host->is_here))
            return 0;
        image_deinit(image);
    }
    int fd = build_id[0] ? debug_file_open_binary(build_id, path, host->debug)
                         : open_without_build_id(host, path, mapping);
    if (fd < 0 && build_id[0])
        return error_remedy(error_prefix(fd, "build id %s", build_id), WHERE_TO_LOOK);
    return image_open(fd, path, build_id, 0, host->debug, image);
}

static struct build_id running_kernel_build_id(void)
{
    uint8_t bytes[4096];
    AUTO_CLOSE int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, bytes, sizeof(bytes));
    for (struct reader notes = reader_over(bytes, MAX(size, 0)); notes.left;) {
        size_t name_size = reader_u32(&notes), id_size = reader_u32(&notes),
               type = reader_u32(&notes);
        const char *name = reader_take(&notes, roundup(name_size, 4));
        const uint8_t *id = reader_take(&notes, roundup(id_size, 4));
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 &&
            memcmp(name, "GNU", 4) == 0)
            return build_id_from_bytes(id, id_size);
    }
    return (struct build_id){""};
}

static time_t boot_time(void)
{
    return (time_t)((clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME)) / NS_PER_S);
}

static int open_kernel_symbols(const struct host *base, struct symbolizer **symbolizer)
{
    const struct recorded_host *host = recorded(base);
    const struct recorded_machine *machine = host->machine;
    const char *id = host->kernel.text;
    struct kernel_placement placement = {machine->kernel_symbol, machine->kernel_address,
                                         .may_have_moved = id[0]};
    if (!placement.address)
        return error_set(ENOENT, "the recording does not say where the kernel was loaded");
    int code = error_remedy(
        error_set(ENOENT, "the recording is of another kernel than this machine's"),
        "read it on that machine, or unpack the output of 'perf archive' into ~/.debug");
    if (id[0] ? strcmp(id, running_kernel_build_id().text) == 0 : host->is_here) {
        placement.has_same_modules =
            host->is_here && !is_after_recording(machine, (struct timespec){boot_time(), 0});
        code = symbolizer_open_recorded_kernel("/proc/kallsyms", host->debug->uses_cache,
                                               &placement, symbolizer);
    }
    char path[PATH_MAX];
    placement.has_same_modules = false;
    if (code < 0 && debug_file_in_perf_cache(id, "kallsyms", path, sizeof(path)))
        return symbolizer_open_recorded_kernel(path, false, &placement, symbolizer);
    return code;
}

static int open_path(struct host *base, UNUSED pid_t pid, const char *path)
{
    const struct recorded_host *host = recorded(base);
    char full[2 * PATH_MAX];
    snprintf(full, sizeof(full), "%s%s", host->debug->sysroot ?: "", path);
    return host->debug->sysroot || host->is_here ? open(full, O_PATH | O_CLOEXEC) : -1;
}

/* A recording's clock does not tell the time of day, so only a file from before the boot is known
 * to be too old. */
static struct host_process describe_process(struct host *base, pid_t pid, UNUSED uint64_t began)
{
    const struct recorded_host *host = recorded(base);
    bool is_this_boot = !host->debug->sysroot &&
                        !is_after_recording(host->machine, (struct timespec){boot_time(), 0});
    return (struct host_process){pid, geteuid(), .born = is_this_boot ? boot_time() : 0};
}

static void destroy(struct host *host)
{
    free(host);
}

int recorded_host_create(const struct recorded_machine *machine, const struct isa *isa,
                         const struct debug_search *debug, struct profile *profile,
                         struct host **host)
{
    struct recorded_host *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    struct utsname here = {0};
    uname(&here);
    *created = (struct recorded_host){.base = {.isa = isa,
                                               .open_image = open_image,
                                               .open_kernel_symbols = open_kernel_symbols,
                                               .open_path = open_path,
                                               .describe_process = describe_process,
                                               .destroy = destroy},
                                      .machine = machine,
                                      .debug = debug,
                                      .profile = profile,
                                      .is_here = machine->hostname && machine->release &&
                                                 strcmp(machine->hostname, here.nodename) == 0 &&
                                                 strcmp(machine->release, here.release) == 0};
    snprintf(created->kernel.text, sizeof(created->kernel.text), "%s",
             listed_build_id(machine, RECORDED_KERNEL));
    *host = &created->base;
    return 0;
}
