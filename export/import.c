/* Tells the kinds of input apart by their content. */
#include "export/folded/folded.h"
#include "export/format.h"
#include "export/ptk/reader.h"

static int read_any(struct source *source, struct profile *profile)
{
    if (ptk_is_next(source))
        return ptk_read(source, profile);
    TRY(source_begin_text(source));
    return folded_read(source, profile);
}

int import_from_path(const char *path, struct profile **profile)
{
    CLEANUP(cleanup_profile) struct profile *created = NULL;
    TRY(profile_create(&created));
    CLEANUP(source_deinit) struct source source;
    int code = source_init(&source, path);
    if (code >= 0)
        code = read_any(&source, created);
    if (code < 0)
        return error_prefix(code, "cannot read %s", source.name);
    *profile = TAKE(created);
    return 0;
}
