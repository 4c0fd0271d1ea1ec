#include "cli/options/debug_options.h"

#include <sys/stat.h>

#include "unwind/symbols/debuginfod.h"

/* A mistyped folder would otherwise look like missing debug information. */
static int check_folder(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno("cannot use '%s'", path);
    return S_ISDIR(status.st_mode) ? 0 : error_set(ENOTDIR, "'%s' is not a folder", path);
}

static int parse_sysroot(const char *text, void *field)
{
    TRY(check_folder(text));
    return option_text(text, field);
}

static int parse_debuginfod(const char *text, void *field)
{
    TRY(debuginfod_check());
    return option_flag(text, field);
}

#define FIELD(name) offsetof(struct debug_settings, name)

const struct option_spec debug_option_specs[] = {
    {0, "debug-dir", "DIR", "look for debug files here before /usr/lib/debug (repeatable)",
     option_list, FIELD(dirs)},
    {0, "sysroot", "DIR", "a copy of the target's file system, with binaries or debug files",
     parse_sysroot, FIELD(sysroot)},
    {0, "debuginfod", NULL, "download missing debug files from the servers in DEBUGINFOD_URLS",
     parse_debuginfod, FIELD(debuginfod)},
    {0, "no-inline", NULL, "use symbol tables only: no inlined frames or source lines", option_flag,
     FIELD(no_inline)},
    {0},
};

struct symbolizer_options debug_settings_options(const struct debug_settings *settings)
{
    return (struct symbolizer_options){
        .inlines = !settings->no_inline,
        .debug = {settings->dirs.items, settings->dirs.count, settings->sysroot,
                  settings->debuginfod, .uses_cache = true},
    };
}

int debug_settings_check(const struct debug_settings *settings)
{
    vec_each(dir, &settings->dirs)
        if (check_folder(*dir) < 0)
            return error_prefix(EUSAGE, "--debug-dir");
    return 0;
}
