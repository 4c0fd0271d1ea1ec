/* What the writer and the reader of .ptk files agree on. docs/file-format.md describes the bytes.
 * Every number here is stored in files: never change or reuse one. */
#pragma once

#include "model/profile.h"

#define PTK_MAGIC "\x89PTK\r\n\x1a\n"

enum {
    PTK_MAGIC_SIZE = 8,
    PTK_FORMAT_VERSION = 1,
    CHUNK_MAX_ROWS = 1 << 16,
    CHUNK_MAX_SIZE = 16 << 20, /* both before and after compression */
};

enum chunk_type {
    CHUNK_END = 1,
    CHUNK_UNTIMED = 2,
    CHUNK_STRINGS = 16,
    CHUNK_MODULES = 17,
    CHUNK_THREADS = 18,
    CHUNK_EVENTS = 19,
    CHUNK_FRAMES = 20,
    CHUNK_SYMBOLS = 21,
    CHUNK_STACKS = 22,
    CHUNK_SAMPLES = 23,
    CHUNK_LIVES = 24,
    CHUNK_FACTS = 25,
    CHUNK_READINGS = 26,
    CHUNK_NOTICES = 27,
    CHUNK_FIELDS = 28,
};

/* Little-endian, like every machine that ptk runs on. */
struct chunk_header {
    uint32_t type, stored_size, plain_size;
    uint32_t checksum;
};

uint32_t chunk_checksum(const struct chunk_header *header, const void *stored);

/* A file names the coding of each column, so a writer is free to choose another. */
enum coding {
    CODING_PLAIN = 0,
    CODING_DELTA = 1,  /* the difference from the row before */
    CODING_OWN_ID = 2, /* the difference from the row's id */
    CODING_TEXT = 3,
    CODING_SIZED = 4, /* a size, and that many bytes: the details of a sample */
};

struct column {
    uint8_t number; /* 0 ends a table's list */
    const char *name;
    size_t offset, size; /* of the field in the row's struct */
    enum coding coding;
    enum chunk_type refers_to; /* the table whose ids it holds, or 0 */
    uint64_t enum_count;       /* how many values its enum has, or 0 */
};

enum {
    TABLE_COUNT = 13,
    TABLE_MAX_COLUMNS = 16
};

struct table {
    enum chunk_type type;
    const char *name;
    size_t offset, row_size; /* of its vector in the profile, and of one item */
    size_t first_row;        /* 1 if row 0 means "none" and is not stored */
    struct column columns[TABLE_MAX_COLUMNS];
};

/* In the order of writing: a table refers only to itself and to those before it. */
extern const struct table ptk_tables[TABLE_COUNT];

/* NULL if this version has no such table. */
const struct table *table_by_type(uint32_t type);

/* Any of the profile's vectors, without its type. */
struct rows {
    char *items;
    size_t count, capacity;
};

struct rows table_rows(const struct table *table, const struct profile *profile);
/* Adds `count` zeroed rows. */
int table_grow(const struct table *table, struct profile *profile, size_t count);
