/* Finds the call path that holds most of a diff's change. For diff.c only. */
#pragma once

#include "model/analysis/diff.h"

/* How one side's call paths are spelled in the diff's rows. */
struct diff_spelling {
    const struct view *view;
    VEC(int) label_rows; /* -1 for a label that is no step of a call path */
    int stackless_row;   /* for samples without any step, or -1 if there are none */
};

/* Sets the diff's `path` and `path_delta`, once its rows are judged. The path ends at the last
 * function whose own total changed significantly in the same direction as the whole. */
int diff_path_find(struct diff *diff, const struct diff_spelling *before,
                   const struct diff_spelling *after);
