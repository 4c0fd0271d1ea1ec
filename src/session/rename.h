/* Names a finished profile again, on a machine that has its binaries or their debug files. */
#pragma once

#include "model/profile.h"
#include "unwind/symbols/symbolizer.h"

/* Returns a descriptor of the binary that a profile's module was recorded from: `path` under the
 * sysroot or here, or a file with that build id in a debug folder or on a debuginfod server. A file
 * whose build id differs is refused. `build_id` is lower-case hex, or "" if the module had none. */
int module_file_open(const char *path, const char *build_id, const struct debug_search *search);
