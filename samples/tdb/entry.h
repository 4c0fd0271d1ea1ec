/* What a trust database holds: a path, and the size and digest that its file should have. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum {
    DIGEST_TEXT_SIZE = 128 + 1, /* SHA-512 in hex */
    SHA256_DIGITS = 64,
};

/* Where an entry came from, in fapolicyd's numbering. */
enum source {
    SOURCE_RPM = 1,
    SOURCE_FILE = 2,
    SOURCE_DEB = 3,
};

struct entry {
    const char *path;
    const char *digest; /* lower-case hex; its length gives the algorithm. NULL if not known */
    uint64_t size;
    unsigned source;
    bool path_is_hashed; /* too long for a key: `path` is its SHA-512 */
};

/* Owns its entries' strings. A zeroed list is empty. */
struct entry_list {
    struct entry *items;
    size_t count, capacity;
    struct arena strings;
};

/* Appends a copy of `entry` and of its strings. */
int entry_list_add(struct entry_list *list, struct entry entry);
void entry_list_deinit(struct entry_list *list);

/* Whether `text` is an MD5, SHA-1, SHA-256 or SHA-512 digest in hex. */
bool is_digest(const char *text);
