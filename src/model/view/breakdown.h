/* A view's weight, summed by function, module, thread or source line, or by several at once. */
#pragma once

#include "model/processes.h"
#include "model/view/view.h"

enum breakdown_key {
    BY_FUNCTION = 1 << 0,
    BY_MODULE = 1 << 1,
    BY_LINE = 1 << 2,
    BY_FILE = 1 << 3,
    BY_THREAD = 1 << 4, /* one row for each thread */
    BY_COMM = 1 << 5,   /* one row for all threads with the same name */
    BY_PROCESS = 1 << 6,
    /* Attributes each wait to the code that waited: the innermost function outside the kernel and
     * the C library. Without this key, all waits of one kind share a row. */
    BY_WAITER = 1 << 7,
};

/* What a row stands for. A field is zero if no key asked for it, or if it is not known. */
struct place {
    const char *function; /* unescaped; also set with BY_LINE if the line is unknown */
    const char *waiting;  /* with BY_WAITER: the kind of wait, if the row is one of waits */
    const struct process_info *process; /* with BY_PROCESS */
    uint32_t module;                    /* in the profile */
    uint32_t file, line;                /* `file` is a string in the profile */
    uint32_t pid, tid;                  /* the process, and the thread */
    uint32_t thread_name;               /* a string in the profile */
};

struct breakdown_row {
    struct place place;
    struct cost self;  /* of the samples that end here */
    struct cost total; /* of the samples that pass through here; recursion counts once */
    bool is_inlined;   /* true only if it was inlined in every sample */
};

/* The call paths in terms of rows. Node 0 is the root, which has no row, and a parent's index is
 * below its children's. */
struct breakdown_node {
    uint32_t parent, row;
    struct cost self;
};

struct breakdown {
    const struct view *view;
    unsigned keys;
    int elsewhere; /* the row that stands for the modules that were left out, or -1 */
    VEC(struct breakdown_row) rows;   /* in no order; some may have no weight */
    VEC(struct breakdown_node) nodes; /* none if the view lacks calls */
    struct processes processes;       /* with BY_PROCESS */
};

/* The keys for a table of this kind of view. */
static inline unsigned breakdown_table_keys(enum view_kind kind, unsigned keys)
{
    bool shows_code = keys & (BY_FUNCTION | BY_MODULE | BY_LINE | BY_FILE);
    return kind != VIEW_CPU && shows_code ? keys | BY_WAITER : keys;
}

/* Whether the view has to be made `with_entries`. */
static inline bool breakdown_needs_entries(unsigned keys)
{
    return keys & ~(BY_FUNCTION | BY_MODULE);
}

/* False for the labels that only group call paths: the root, threads and "[truncated]". */
bool breakdown_is_step(const struct view *view, uint32_t label);

/* Borrows the view. The rows' self weights add up to its total. Deinit is safe on a zeroed struct
 * and after a failure. */
int breakdown_init(struct breakdown *breakdown, const struct view *view, unsigned keys);
/* The same, with one row for all the code outside the modules that are `wanted` (by their id). */
int breakdown_init_within(struct breakdown *breakdown, const struct view *view, unsigned keys,
                          const bool *wanted);
void breakdown_deinit(struct breakdown *breakdown);

struct row_list {
    const struct breakdown_row **items;
    size_t count, capacity;
};

/* Fills an empty list with the rows that have samples, heaviest first, leaving out `elsewhere`. */
int breakdown_rank(const struct breakdown *breakdown, bool by_total, struct row_list *list);
