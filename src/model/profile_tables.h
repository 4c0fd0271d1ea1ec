/* The one description of the profile's tables and columns. Destroying, copying, merging, dropping
 * rows and the .ptk file all follow it. Its numbers are stored in files: never change or reuse one.
 */
#pragma once

#include <string.h>

#include "model/profile.h"

/* In a .ptk file, the type of the table's chunks. */
enum table_id {
    TABLE_STRINGS = 16,
    TABLE_MODULES = 17,
    TABLE_THREADS = 18,
    TABLE_EVENTS = 19,
    TABLE_FRAMES = 20,
    TABLE_SYMBOLS = 21,
    TABLE_STACKS = 22,
    TABLE_SAMPLES = 23,
    TABLE_LIVES = 24,
    TABLE_FACTS = 25,
    TABLE_READINGS = 26,
    TABLE_NOTICES = 27,
    TABLE_FIELDS = 28,
    TABLE_COMMANDS = 29,
    TABLE_TRIGGERS = 30,
    TABLE_ID_LIMIT,
};

/* A set of tables is a uint64_t of these. */
#define TABLE_BIT(id) (UINT64_C(1) << (id))
#define ALL_TABLES UINT64_MAX

/* How a column is encoded in a .ptk file. The file records each column's coding, so a writer may
 * choose a different one. */
enum coding {
    CODING_PLAIN = 0,
    CODING_DELTA = 1,  /* the difference from the row before */
    CODING_OWN_ID = 2, /* the difference from the row's id */
    CODING_TEXT = 3,
    CODING_SIZED = 4,     /* a size, and that many bytes: the details of a sample */
    CODING_PREDICTED = 5, /* from version 2 on; see export/ptk/predictor.h */
};

struct profile_column {
    uint8_t number; /* 0 ends a table's list */
    const char *name;
    size_t offset, size; /* of the field in the row's struct */
    enum coding coding;
    enum table_id refers_to; /* the table whose ids it holds, or 0 */
    uint64_t enum_count;     /* how many values its enum has, or 0 */
};

struct profile_table {
    enum table_id id;
    const char *name;
    size_t offset, row_size; /* of its vector in the profile, and of one item */
    size_t first_row;        /* 1 if row 0 means "none" and is not stored */
    size_t index_offset;     /* of the map in the profile that finds its rows, or 0 */
    struct profile_column columns[20];
};

/* A table refers only to itself and to those before it. The last entry is zeroed. */
extern const struct profile_table profile_tables[];

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is being declared */
#define table_each(table)                                                                          \
    for (const struct profile_table *table = profile_tables; table->id; table++)
#define column_each(column, table)                                                                 \
    for (const struct profile_column *column = (table)->columns; column->number; column++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NULL if this version has no such table. */
const struct profile_table *table_by_id(uint32_t id);

/* Any of the profile's vectors, without its type. */
struct rows {
    char *items;
    size_t count, capacity;
};

struct rows table_rows(const struct profile_table *table, const struct profile *profile);
/* New rows are zeroed. Neither call is for the strings, and neither changes an index. */
int table_resize(const struct profile_table *table, struct profile *profile, size_t count);
/* Returns the id of the first new row. */
int table_append(const struct profile_table *table, struct profile *profile, const void *rows,
                 size_t count);

static inline void *table_row(const struct profile_table *table, const struct profile *profile,
                              size_t id)
{
    return table_rows(table, profile).items + id * table->row_size;
}

/* NULL if the table has none. */
static inline struct map *table_index(const struct profile_table *table,
                                      const struct profile *profile)
{
    return table->index_offset ? (struct map *)((char *)profile + table->index_offset) : NULL;
}

static inline uint64_t column_largest(const struct profile_column *column)
{
    return UINT64_MAX >> (64 - 8 * column->size);
}

static inline uint64_t column_get(const struct profile_column *column, const void *row)
{
    const void *field = (const char *)row + column->offset;
    switch (column->size) {
    case sizeof(uint8_t):
        return *(const uint8_t *)field;
    case sizeof(uint16_t):
        return *(const uint16_t *)field;
    case sizeof(uint32_t):
        return *(const uint32_t *)field;
    default:
        return *(const uint64_t *)field;
    }
}

static inline void column_set(const struct profile_column *column, void *row, uint64_t value)
{
    void *field = (char *)row + column->offset;
    switch (column->size) {
    case sizeof(uint8_t):
        *(uint8_t *)field = value;
        break;
    case sizeof(uint16_t):
        *(uint16_t *)field = value;
        break;
    case sizeof(uint32_t):
        *(uint32_t *)field = value;
        break;
    default:
        *(uint64_t *)field = value;
    }
}
