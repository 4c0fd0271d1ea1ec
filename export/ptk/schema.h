/* What the writer and the reader of .ptk files agree on. docs/file-format.md describes the bytes.
 * Every number here is stored in files: never change or reuse one. */
#pragma once

#include "model/profile_tables.h"

#define PTK_MAGIC "\x89PTK\r\n\x1a\n"

enum {
    PTK_MAGIC_SIZE = 8,
    PTK_FORMAT_VERSION = 2,
    CHUNK_MAX_ROWS = 1 << 16,
    CHUNK_MAX_SIZE = 16 << 20, /* both before and after compression */
};

/* The other types are the tables' ids. */
enum chunk_type {
    CHUNK_END = 1,
    CHUNK_UNTIMED = 2,
};

/* Little-endian, like every machine that ptk runs on. */
struct chunk_header {
    uint32_t type, stored_size, plain_size;
    uint32_t checksum;
};

uint32_t chunk_checksum(const struct chunk_header *header, const void *stored);
