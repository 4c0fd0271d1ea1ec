/* The trust check: hash every listed file and compare it with its entries. */
#pragma once

#include "samples/tdb/workers.h"

struct check_options {
    struct worker_options workers;
    bool cold;    /* first evict the files from the page cache */
    bool verbose; /* list the good files too */
};

/* Prints the findings and the closing line, and returns the number of findings. Entries of one path
 * must be adjacent; a file is good if it matches any of them. */
int check_entries(const struct entry_list *entries, const struct check_options *options);
