/* Text trust files: a line of PATH SIZE DIGEST for each entry. */
#pragma once

#include "samples/tdb/entry.h"

/* Appends the entries of the file at `path` ("-" is standard input). An error names the line. */
int trust_file_read(const char *path, struct entry_list *entries);

/* Escapes the paths, under the header that says so, only if one of them needs it. An entry that
 * could not be read back becomes a comment; returns the number of those. */
int trust_file_write(FILE *out, const struct entry_list *entries);
