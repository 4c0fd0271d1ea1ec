#include "unwind/symbols/disk_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/interner.h"
#include "unwind/symbols/cache_folder.h"

enum {
    /* Raise it when the trailer or the contents of any kind of entry change. */
    VERSION = 2,
    CHECKED_AT_ONCE = 8 << 20,
    /* The time of a file is that of its last use, to within this many seconds. */
    USE_PRECISION = 3600,
};

/* It follows the contents, so that they begin on a page and a cut file lacks it. */
struct trailer {
    struct cache_key key;
    uint64_t size;
    uint32_t checksum, version;
};

struct file_name {
    char text[72];
};

struct cache_key cache_key_of(const char *format, ...)
{
    struct cache_key key = {""};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key.text, sizeof(key.text), format, arguments);
    va_end(arguments);
    return key;
}

/* A build id is not enough: dwz and objcopy change a file and keep its id, and anyone can copy one.
 * The time of the last change cannot be forged. */
bool cache_key_of_file(const char *build_id, const struct stat *file, const char *what,
                       uint64_t number, struct cache_key *key)
{
    *key = cache_key_of("%s %s %" PRIx64 " of file %ju:%ju, size %jd, changed %jd.%09ld",
                        *build_id ? build_id : "none", what, number, (uintmax_t)file->st_dev,
                        (uintmax_t)file->st_ino, (intmax_t)file->st_size,
                        (intmax_t)file->st_ctim.tv_sec, file->st_ctim.tv_nsec);
    return file->st_nlink;
}

static struct file_name name_of(const struct cache_key *key)
{
    struct file_name name;
    size_t word = strspn(key->text, "0123456789abcdefghijklmnopqrstuvwxyz");
    snprintf(name.text, sizeof(name.text), "%.*s-%016" PRIx64 CACHE_FILE_MARK, (int)MIN(word, 40),
             key->text, hash_bytes(key->text, strlen(key->text)));
    return name;
}

/* A large entry is unmapped again piece by piece, so that it is never all in memory. */
static uint32_t checksum_of(const struct cache_entry *entry)
{
    uint32_t checksum = 0;
    for (size_t done = 0; done < entry->size; done += CHECKED_AT_ONCE) {
        size_t size = MIN(entry->size - done, CHECKED_AT_ONCE);
        checksum = libdeflate_crc32(checksum, entry->bytes + done, size);
        if (entry->size > CHECKED_AT_ONCE)
            madvise(entry->bytes + done, size, MADV_DONTNEED);
    }
    return checksum;
}

static bool read_trailer(int file, const struct stat *status, struct trailer *trailer)
{
    off_t size = status->st_size - (off_t)sizeof(*trailer);
    return size > 0 && (uint64_t)size <= CACHE_LIMIT &&
           pread(file, trailer, sizeof(*trailer), size) == sizeof(*trailer) &&
           trailer->version == VERSION && trailer->size == (uint64_t)size;
}

bool cache_load(const struct cache_key *key, struct cache_entry *entry)
{
    *entry = (struct cache_entry){0};
    AUTO_CLOSE int folder = cache_folder_open(false);
    if (folder < 0)
        return false;
    AUTO_CLOSE int file =
        openat(folder, name_of(key).text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    struct trailer trailer;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || !is_private(&status) ||
        !read_trailer(file, &status, &trailer) ||
        memcmp(trailer.key.text, key->text, sizeof(key->text)) != 0)
        return false;
    void *bytes = mmap(NULL, trailer.size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return false;
    *entry = (struct cache_entry){bytes, trailer.size};
    if (checksum_of(entry) != trailer.checksum)
        cache_entry_deinit(entry);
    else if (status.st_mtime < time(NULL) - USE_PRECISION)
        futimens(file, NULL);
    return entry->bytes;
}

void cache_entry_deinit(struct cache_entry *entry)
{
    if (entry->bytes)
        munmap(entry->bytes, entry->size);
    *entry = (struct cache_entry){0};
}

bool cache_is_writable(void)
{
    AUTO_CLOSE int folder = cache_folder_open(true);
    return folder >= 0 && faccessat(folder, ".", W_OK, 0) == 0;
}

bool cache_writer_init(struct cache_writer *writer, const struct cache_key *key, uint64_t size)
{
    *writer = (struct cache_writer){*key, .folder = -1, .file = -1};
    if (size <= CACHE_LIMIT / 2)
        writer->folder = cache_folder_open(true);
    if (writer->folder < 0 || !file_has_room(writer->folder, size + sizeof(struct trailer)))
        return false;
    snprintf(writer->temporary, sizeof(writer->temporary), "%s.%" PRIx64, name_of(key).text,
             hash_mix(gettid(), clock_now_ns()));
    writer->file =
        openat(writer->folder, writer->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return writer->file >= 0;
}

bool cache_writer_add(struct cache_writer *writer, const void *bytes, size_t size)
{
    if (writer->file < 0 || write(writer->file, bytes, size) != (ssize_t)size) {
        cache_writer_deinit(writer);
        return false;
    }
    writer->checksum = libdeflate_crc32(writer->checksum, bytes, size);
    writer->size += size;
    return true;
}

/* There is no fsync: an entry that a crash left incomplete fails its check. */
bool cache_writer_commit(struct cache_writer *writer)
{
    struct trailer trailer = {writer->key, writer->size, writer->checksum, VERSION};
    if (!cache_writer_add(writer, &trailer, sizeof(trailer)) ||
        renameat(writer->folder, writer->temporary, writer->folder, name_of(&writer->key).text) < 0)
        return false;
    cleanup_close(&writer->file);
    cache_folder_trim(writer->folder);
    return true;
}

void cache_writer_deinit(struct cache_writer *writer)
{
    if (writer->file >= 0)
        unlinkat(writer->folder, writer->temporary, 0);
    cleanup_close(&writer->file);
    cleanup_close(&writer->folder);
}
