/* Keeps what is slow to make between runs, in $XDG_CACHE_HOME/ptk/names. An entry is a file that is
 * written once and renamed into place. Nothing depends on the cache, so no function here fails:
 * what cannot be loaded is made again, and what cannot be stored is dropped. Thread-safe. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* Names everything that an entry's contents depend on. The rest of the text is zeroed. */
struct cache_key {
    char text[384];
};

/* The first word also begins the name of the entry's file. */
struct cache_key cache_key_of(const char *format, ...) PRINTF_LIKE(1);
/* The key of what is made from a file, which `what` and `number` tell apart. `build_id` may be "".
 * Returns false for a file that has no name, and so will not be seen again. */
bool cache_key_of_file(const char *build_id, const struct stat *file, const char *what,
                       uint64_t number, struct cache_key *key);

/* The contents are mapped from the file, so load and read them under a fault guard. */
struct cache_entry {
    uint8_t *bytes;
    size_t size;
};

/* Returns false, and leaves `entry` zeroed, unless a whole and trustworthy entry has this key. */
bool cache_load(const struct cache_key *key, struct cache_entry *entry);
void cache_entry_deinit(struct cache_entry *entry);

struct cache_writer {
    struct cache_key key;
    int folder, file; /* -1 if nothing is being written */
    char temporary[96];
    uint64_t size;
    uint32_t checksum;
};

/* Whether there is a cache that could be written to. */
bool cache_is_writable(void);
/* Begins an entry of `size` bytes, and returns false if it cannot be stored. Call deinit in either
 * case. */
bool cache_writer_init(struct cache_writer *writer, const struct cache_key *key, uint64_t size);
/* Both return false if this or an earlier step failed. */
bool cache_writer_add(struct cache_writer *writer, const void *bytes, size_t size);
bool cache_writer_commit(struct cache_writer *writer);
/* Deletes what was not committed. */
void cache_writer_deinit(struct cache_writer *writer);
