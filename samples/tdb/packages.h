/* The files that a package manager installed. Each function appends at most `limit` entries. */
#pragma once

#include "samples/tdb/workers.h"

/* Whether dpkg has installed anything here. Like dpkg, these two honour $DPKG_ADMINDIR. */
bool dpkg_is_in_use(void);
/* dpkg records no SHA-256, so this hashes each regular file as it is now. It says on stderr how
 * many it could not read, and which if `verbose`. */
int dpkg_read_entries(size_t limit, const struct worker_options *workers, bool verbose,
                      struct entry_list *entries);

/* Takes sizes and digests from `rpm -qa --dump`. */
int rpm_read_entries(size_t limit, struct entry_list *entries);
