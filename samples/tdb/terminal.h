/* What tdb says on stderr. For the main thread only. */
#pragma once

#include "base/error.h"

/* Prints "tdb: MESSAGE", with control characters in file names spelled out. */
void tell(const char *format, ...) PRINTF_LIKE(1);
/* Prints the last error and its remedy. */
void tell_error(void);

/* Shows "ACTIVITY: DONE of TOTAL" in place, if stderr is a terminal. */
void progress_update(const char *activity, size_t done, size_t total);
void progress_end(void);
