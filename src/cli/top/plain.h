/* A board as text, for pipes and files and for the last word of a run. */
#pragma once

#include "cli/top/board.h"

/* Prints at most `entries` rows. Unless `is_last`, only the problems that mislead are named. */
int plain_print(FILE *out, const struct window *window, const struct board_options *options,
                size_t entries, bool is_last);
