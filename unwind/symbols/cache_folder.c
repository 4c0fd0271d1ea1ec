#include "unwind/symbols/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/vec.h"

/* A program with file capabilities gets no environment from secure_getenv, and so has no cache. */
static bool find_path(char path[PATH_MAX])
{
    const char *off = secure_getenv("PTK_NO_CACHE"), *base = secure_getenv("XDG_CACHE_HOME");
    const char *below = "";
    if (!base || base[0] != '/') {
        base = secure_getenv("HOME");
        below = "/.cache";
    }
    return !(off && off[0]) && base && base[0] == '/' &&
           snprintf(path, PATH_MAX, "%s%s/ptk", base, below) < PATH_MAX;
}

/* `flags` says whether a link or its target is meant. */
static bool is_ours_or_roots(int folder, const char *name, int flags)
{
    struct stat status;
    return fstatat(folder, name, &status, flags) == 0 &&
           (status.st_uid == geteuid() || status.st_uid == 0);
}

/* Opens the folder ptk. It and the one above may be created, but never a home. No step of the way
 * may belong to another user, which also keeps root out of a home that sudo left in its
 * environment. */
static int open_base(bool creates)
{
    char path[PATH_MAX], *rest;
    if (!find_path(path))
        return -1;
    AUTO_CLOSE int folder = open("/", O_PATH | O_CLOEXEC);
    for (char *name = strtok_r(path, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        if (creates && !strchr(rest + strspn(rest, "/"), '/'))
            mkdirat(folder, name, 0700);
        if (!is_ours_or_roots(folder, name, AT_SYMLINK_NOFOLLOW))
            return -1;
        AUTO_CLOSE int parent = folder;
        folder = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (!is_ours_or_roots(folder, "", AT_EMPTY_PATH))
            return -1;
    }
    return TAKE_FD(folder);
}

int cache_folder_open(bool creates)
{
    AUTO_CLOSE int base = open_base(creates);
    if (base < 0)
        return -1;
    if (creates)
        mkdirat(base, "names", 0700);
    AUTO_CLOSE int folder = openat(base, "names", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    return folder >= 0 && fstat(folder, &status) == 0 && is_private(&status) ? TAKE_FD(folder) : -1;
}

struct cached_file {
    time_t used;
    uint64_t size;
    char name[128];
};

static int compare_use(const void *a, const void *b)
{
    const struct cached_file *one = a, *other = b;
    return COMPARE(other->used, one->used);
}

void cache_folder_trim(int folder)
{
    int own = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing) {
        cleanup_close(&own);
        return;
    }
    AUTO_VEC VEC(struct cached_file) files = {0};
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        struct cached_file file;
        size_t length = strlen(entry->d_name);
        if (length >= sizeof(file.name) || !strstr(entry->d_name, CACHE_FILE_MARK) ||
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        file = (struct cached_file){.used = status.st_mtime, .size = status.st_size};
        memcpy(file.name, entry->d_name, length);
        if (vec_push(&files, file) < 0)
            break;
    }
    closedir(listing);
    vec_sort(&files, compare_use);
    uint64_t total = 0;
    vec_each(file, &files)
        if ((total += file->size) > CACHE_LIMIT)
            unlinkat(folder, file->name, 0);
}
