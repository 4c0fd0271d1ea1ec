/* The only code in ptk that uses the network. The client library, which brings in curl and TLS, is
 * loaded on first use. */
#pragma once

#include "base/error.h"

enum debuginfod_kind {
    DEBUGINFOD_DEBUG_FILE,
    DEBUGINFOD_BINARY,
};

/* Fails, with a remedy, if the library is missing or DEBUGINFOD_URLS names no server. */
int debuginfod_check(void);
/* Returns a descriptor of the file in the client's cache. The caller verifies its build id. */
int debuginfod_fetch(enum debuginfod_kind kind, const char *build_id);
