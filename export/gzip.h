/* Compresses what a format writes. */
#pragma once

#include "export/format.h"

/* Runs `write` on a stream whose bytes reach `out` gzipped. */
int gzip_write(FILE *out, format_writer *write, const struct profile *profile,
               const struct export_options *options);
