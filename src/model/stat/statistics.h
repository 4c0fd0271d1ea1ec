/* What repeated runs say about a quantity. The times of runs are skewed and have outliers, so
 * everything here rests on ranks and assumes no distribution. */
#pragma once

#include <math.h>

#include "base/vec.h"

/* One value a run; NAN where the run did not measure it. The vec_* macros work on it. */
struct series {
    double *items;
    size_t count, capacity;
};

struct estimate {
    double value;     /* NAN without data */
    double low, high; /* the interval around it */
    /* How sure the interval is. With too few runs to reach the level that was asked for, it spans
     * all of them and this is lower: 0 for a single run. */
    double confidence;
};

struct spread {
    size_t count; /* of the runs that were measured; with none, the rest is NAN */
    struct estimate median;
    double min, p99, max;
};

enum confidence {
    CONFIDENCE_95,
    CONFIDENCE_99
};

double confidence_level(enum confidence confidence);

int series_spread(const struct series *series, enum confidence confidence, struct spread *spread);

/* Each estimates the ratio of `subject` to `reference`, where 0/0 is 1 and x/0 is infinite. */

/* For runs that were made in pairs, so that a slow minute of the machine cancels out. */
int series_ratio_paired(const struct series *subject, const struct series *reference,
                        enum confidence confidence, struct estimate *ratio);
/* Of the lowest values alone, about an eighth, for equally many runs; otherwise NAN. Other work on
 * the machine only ever adds time, so the fastest runs are those that it disturbed least. */
int series_ratio_lowest(const struct series *subject, const struct series *reference,
                        enum confidence confidence, struct estimate *ratio);
/* For runs that were made apart. */
int series_ratio_unpaired(const struct series *subject, const struct series *reference,
                          enum confidence confidence, struct estimate *ratio);
