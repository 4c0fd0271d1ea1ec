/* Folds `perf script` text into the lines that stackcollapse-perf.pl gives. */
#pragma once

#include "export/perf_script/tidy.h"

struct collapse_options {
    bool pid, tid; /* add them to the thread's name */
    struct tidy_options tidy;
    const char *event; /* NULL for the first one met */
};

struct collapser;

int collapser_create(const struct collapse_options *options, struct collapser **collapser);
/* Adds the samples of a file; "-" is standard input. */
int collapser_read(struct collapser *collapser, const char *path);
/* Writes the stacks, sorted. Fails if no sample was of the chosen event. */
int collapser_write(struct collapser *collapser, FILE *out);
/* Holds a notice for everything that was left out so far. */
const struct profile *collapser_notices(const struct collapser *collapser);
void collapser_destroy(struct collapser *collapser);
DEFINE_CLEANUP(collapser)
