#include "unwind/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <zlib.h>

#include "base/files.h"
#include "unwind/symbols/debuginfod.h"
#include "unwind/symbols/elf_file.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

enum {
    OUR_ROOT = AT_FDCWD,
    /* Only a file without a build id is read whole, for its checksum. */
    MAX_CHECKSUM_BLOCKS = 1 << 16,
    CHECKSUM_BLOCK = 1 << 16,
};

enum wanted {
    WANT_DEBUG_FILE,
    WANT_SHARED_DWARF,
    WANT_BINARY,
};

/* One search. Each try_ function does nothing once the file is found. */
struct hunt {
    enum wanted wanted;
    const char *build_id;
    const char *link; /* the debuglink's file name, or NULL */
    uint32_t link_checksum;
    bool has_symtab; /* the binary does, so only DWARF would add anything */
    const struct debug_search *search;
    int roots[3]; /* the target's, the sysroot and ours; -1 for one that is absent */
    int found;
    char refusal[PATH_MAX + 128]; /* why a file was not taken */
};

static void hunt_init(struct hunt *hunt, enum wanted wanted, const char *build_id, int root,
                      const struct debug_search *search)
{
    static const struct debug_search defaults;
    search = search ? search : &defaults;
    int sysroot = search->sysroot ? open(search->sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    *hunt = (struct hunt){.wanted = wanted,
                          .build_id = build_id,
                          .search = search,
                          .roots = {root, sysroot, OUR_ROOT},
                          .found = -1};
}

static int hunt_finish(struct hunt *hunt, const char *failure)
{
    cleanup_close(&hunt->roots[1]);
    if (hunt->found >= 0)
        return hunt->found;
    return *hunt->refusal ? error_set(ENOENT, "%s (%s)", failure, hunt->refusal)
                          : error_set(ENOENT, "%s", failure);
}

static bool checksum_is(int fd, uint32_t expected)
{
    uint8_t block[CHECKSUM_BLOCK];
    uLong checksum = 0;
    off_t offset = 0;
    if (lseek(fd, 0, SEEK_END) > (off_t)MAX_CHECKSUM_BLOCKS * CHECKSUM_BLOCK)
        return false;
    for (int i = 0; i < MAX_CHECKSUM_BLOCKS; i++) {
        ssize_t size = pread(fd, block, sizeof(block), offset);
        if (size <= 0)
            return size == 0 && checksum == expected;
        checksum = crc32(checksum, block, size);
        offset += size;
    }
    return false;
}

static bool is_same_build(const struct hunt *hunt, Elf *elf, int fd)
{
    struct build_id id = elf_file_build_id(elf);
    if (*id.text || !hunt->link)
        return strcmp(id.text, hunt->build_id) == 0;
    return checksum_is(fd, hunt->link_checksum);
}

static bool has_what_is_wanted(const struct hunt *hunt, Elf *elf)
{
    if (hunt->wanted == WANT_DEBUG_FILE)
        return elf_file_has_dwarf(elf) || (!hunt->has_symtab && elf_file_has_symtab(elf));
    /* A debug file keeps the header of .text without its contents. */
    return hunt->wanted == WANT_SHARED_DWARF || elf_file_section(elf, ".text", NULL) ||
           !elf_nextscn(elf, NULL);
}

/* Takes over `fd`. */
static void consider(struct hunt *hunt, int fd, const char *name)
{
    /* The kernel's files have no size, and reading some of them takes the data from others. */
    struct stat status;
    bool is_empty = fstat(fd, &status) < 0 || status.st_size == 0;
    bool is_too_large = !is_empty && elf_file_check(fd, name) < 0;
    CLEANUP(cleanup_elf) Elf *elf = is_empty || is_too_large ? NULL : elf_file_open(fd, ELF_C_READ);
    bool is_whole = elf && (elf_nextscn(elf, NULL) || hunt->wanted == WANT_BINARY);
    if (is_too_large)
        snprintf(hunt->refusal, sizeof(hunt->refusal), "%s", error_message());
    else if (!is_whole)
        snprintf(hunt->refusal, sizeof(hunt->refusal), "%s is not a whole ELF file", name);
    else if (!is_same_build(hunt, elf, fd))
        snprintf(hunt->refusal, sizeof(hunt->refusal), "%s is from another build", name);
    else if (has_what_is_wanted(hunt, elf))
        hunt->found = TAKE_FD(fd);
    cleanup_close(&fd);
}

/* Absolute links, of which .build-id folders are full, must lead to files under the same root. */
static int open_under(int root, const char *path)
{
    if (root == OUR_ROOT)
        return file_open_regular("%s", path);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    AUTO_CLOSE int place = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    if (place >= 0)
        return file_open_regular("/proc/thread-self/fd/%d", place);
    /* Linux has openat2 from 5.6 on. */
    return errno == ENOENT ? -ENOENT : file_open_regular("/proc/thread-self/fd/%d/%s", root, path);
}

static PRINTF_LIKE(3) void try_path(struct hunt *hunt, int root, const char *format, ...)
{
    if (hunt->found >= 0 || root == -1)
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    int fd = length < (int)sizeof(path) ? open_under(root, path) : -ENOENT;
    if (fd >= 0)
        consider(hunt, fd, path);
    else if (fd != -ENOENT && fd != -ENOTDIR)
        snprintf(hunt->refusal, sizeof(hunt->refusal), "%s: %s", path,
                 fd == -EINVAL ? "not a regular file" : strerror(-fd));
}

static void try_build_id_in(struct hunt *hunt, int root, const char *dir)
{
    const char *id = hunt->build_id;
    if (hunt->wanted == WANT_BINARY)
        try_path(hunt, root, "%s/.build-id/%.2s/%s", dir, id, id + 2);
    try_path(hunt, root, "%s/.build-id/%.2s/%s.debug", dir, id, id + 2);
}

/* A profile, and so its build ids, may come from anywhere. */
static bool has_build_id(const struct hunt *hunt)
{
    size_t digits = strspn(hunt->build_id, "0123456789abcdef");
    return digits > 2 && !hunt->build_id[digits];
}

static void try_build_id(struct hunt *hunt)
{
    if (!has_build_id(hunt))
        return;
    for (size_t i = 0; i < hunt->search->dir_count; i++)
        try_build_id_in(hunt, OUR_ROOT, hunt->search->dirs[i]);
    for (size_t i = 0; i < COUNT_OF(hunt->roots); i++)
        try_build_id_in(hunt, hunt->roots[i], SYSTEM_DEBUG_DIR);
}

/* Looks for `name` followed by `ending` wherever files about the binary at `path` are kept. */
static void try_name(struct hunt *hunt, const char *path, const char *name, const char *ending)
{
    int length = (int)(basename(path) - path); /* of its folder, with the last slash */
    for (size_t i = 0; i < hunt->search->dir_count; i++) {
        const char *dir = hunt->search->dirs[i];
        try_path(hunt, OUR_ROOT, "%s/%s%s", dir, name, ending);
        try_path(hunt, OUR_ROOT, "%s/%.*s%s%s", dir, length, path, name, ending);
    }
    for (size_t i = 0; i < COUNT_OF(hunt->roots); i++) {
        int root = hunt->roots[i];
        try_path(hunt, root, "%.*s%s%s", length, path, name, ending);
        try_path(hunt, root, "%.*s.debug/%s%s", length, path, name, ending);
        try_path(hunt, root, SYSTEM_DEBUG_DIR "%.*s%s%s", length, path, name, ending);
    }
}

static void try_debuginfod(struct hunt *hunt)
{
    if (hunt->found >= 0 || !hunt->search->debuginfod || !has_build_id(hunt))
        return;
    int fd = debuginfod_fetch(
        hunt->wanted == WANT_BINARY ? DEBUGINFOD_BINARY : DEBUGINFOD_DEBUG_FILE, hunt->build_id);
    if (fd >= 0)
        consider(hunt, fd, "what debuginfod sent");
    else
        snprintf(hunt->refusal, sizeof(hunt->refusal), "%s", error_message());
}

static int find_debug_file(struct hunt *hunt, const char *path)
{
    try_build_id(hunt);
    if (hunt->link)
        try_name(hunt, path, hunt->link, "");
    if (has_build_id(hunt)) {
        try_name(hunt, path, basename(path), ".debug");
        try_name(hunt, path, basename(path), ""); /* a copy from before it was stripped */
    }
    try_debuginfod(hunt);
    return hunt_finish(hunt, "no debug file was found");
}

int debug_file_open(Elf *elf, const char *path, int root, const struct debug_search *search)
{
    struct build_id id = elf_file_build_id(elf);
    struct hunt hunt;
    hunt_init(&hunt, WANT_DEBUG_FILE, id.text, root, search);
    hunt.link = dwelf_elf_gnu_debuglink(elf, &hunt.link_checksum);
    hunt.has_symtab = elf_file_has_symtab(elf);
    return find_debug_file(&hunt, path);
}

int debug_file_open_by_id(const char *build_id, const char *path, const struct debug_search *search)
{
    struct hunt hunt;
    hunt_init(&hunt, WANT_DEBUG_FILE, build_id, -1, search);
    return find_debug_file(&hunt, path);
}

int debug_file_open_binary(const char *build_id, const char *path,
                           const struct debug_search *search)
{
    struct hunt hunt;
    hunt_init(&hunt, WANT_BINARY, build_id, -1, search);
    for (size_t i = 0; i < COUNT_OF(hunt.roots); i++)
        try_path(&hunt, hunt.roots[i], "%s", path);
    try_build_id(&hunt);
    if (has_build_id(&hunt))
        try_name(&hunt, path, basename(path), "");
    try_debuginfod(&hunt);
    return hunt_finish(&hunt, "the binary was not found");
}

/* dwz's link is absolute, or relative to the file that holds it. */
static void try_shared_link(struct hunt *hunt, int fd, const char *link)
{
    size_t prefix = strlen(SYSTEM_DEBUG_DIR);
    for (size_t i = 0; i < hunt->search->dir_count; i++) {
        if (strncmp(link, SYSTEM_DEBUG_DIR, prefix) == 0)
            try_path(hunt, OUR_ROOT, "%s%s", hunt->search->dirs[i], link + prefix);
        try_path(hunt, OUR_ROOT, "%s/%s", hunt->search->dirs[i], basename(link));
    }
    char descriptor[40], holder[PATH_MAX] = "";
    snprintf(descriptor, sizeof(descriptor), "/proc/thread-self/fd/%d", fd);
    if (link[0] != '/' && readlink(descriptor, holder, sizeof(holder) - 1) < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(hunt->roots); i++)
        try_path(hunt, hunt->roots[i], "%.*s%s", (int)(basename(holder) - holder), holder, link);
}

int debug_file_open_shared(Elf *elf, int fd, int root, const struct debug_search *search)
{
    struct reader contents = elf_file_contents(elf_file_section(elf, ".gnu_debugaltlink", NULL));
    const char *link = reader_string(&contents);
    struct build_id id = build_id_from_bytes(contents.next, contents.left);
    struct hunt hunt;
    hunt_init(&hunt, WANT_SHARED_DWARF, id.text, root, search);
    if (has_build_id(&hunt)) {
        try_build_id(&hunt);
        try_shared_link(&hunt, fd, link);
        try_debuginfod(&hunt);
    }
    return hunt_finish(&hunt, "no shared DWARF file was found");
}
