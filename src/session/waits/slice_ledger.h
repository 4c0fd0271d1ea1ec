/* Makes up the accounts of a slice's threads (see model/slice.h). Every moment of a thread's life
 * is either in a wait or on a CPU, so the slice's own rows say how its time was spent. */
#pragma once

#include "session/waits/wait_ledger.h"

/* Gives the profile a life for each thread so far, of which only the start and the end count. */
int slice_ledger_list_lives(const struct wait_ledger *ledger, struct profile *profile);
/* Completes the slice's lives, and its rows for time that no sample covers. `blocked` and
 * `without_stack` are the ledger's figures for the slice alone. */
int slice_ledger_finish(const struct wait_ledger *ledger, uint64_t blocked, uint64_t without_stack,
                        struct profile *slice);
