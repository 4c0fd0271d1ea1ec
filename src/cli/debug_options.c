#include "cli/debug_options.h"

#include <sys/stat.h>

/* A mistyped folder would otherwise look like missing debug information. */
static int check_folder(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno("cannot use '%s'", path);
    return S_ISDIR(status.st_mode) ? 0 : error_set(ENOTDIR, "'%s' is not a folder", path);
}

static int parse_debug_dir(const char *text, void *field)
{
    TRY(check_folder(text));
    return option_list(text, field);
}

static int parse_sysroot(const char *text, void *field)
{
    TRY(check_folder(text));
    return option_text(text, field);
}

static int parse_debuginfod(const char *text, void *field)
{
    return option_flag(text, field);
}

#define FIELD(name) offsetof(struct debug_settings, name)

const struct option_spec debug_option_specs[] = {
    {0, "debug-dir", "DIR", "look for debug files here before /usr/lib/debug (repeatable)",
     parse_debug_dir, FIELD(dirs)},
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
                  settings->debuginfod},
    };
}
