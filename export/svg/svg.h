/* Flame graphs as SVG files: a still picture, which a script replaces by a live one. */
#pragma once

#include "export/format.h"

format_writer svg_write;

/* The differential flame graph. `normalise` scales `before` to the total of `after`. */
int svg_write_diff(FILE *out, const struct view *before, const struct view *after, bool normalise,
                   const struct flame_options *options);
