/* Writes a .ptk file as the profile grows. docs/file-format.md describes the bytes. */
#pragma once

#include "export/format.h"

struct profile_writer;

/* Borrows `out`, and writes the header. */
int profile_writer_create(FILE *out, struct profile_writer **writer);
/* Writes and flushes the rows added since the last call; of the samples, those from index
 * `first_sample` on, so the caller may sum its samples in between. Rows that were written must not
 * change. After a failure the file is sound up to some chunk, and no more can be added. */
int profile_writer_append(struct profile_writer *writer, const struct profile *profile,
                          size_t first_sample);
/* Writes and flushes the end mark, without which readers say that the file was cut. */
int profile_writer_finish(struct profile_writer *writer);
void profile_writer_destroy(struct profile_writer *writer);
DEFINE_CLEANUP(profile_writer)

/* Writes a whole profile at once. View options do not apply. */
format_writer ptk_write;
