#include "export/format.h"

#include <string.h>

#include "base/output.h"
#include "export/folded/folded.h"
#include "export/gzip.h"
#include "export/html/html.h"
#include "export/pprof/pprof.h"
#include "export/ptk/writer.h"
#include "export/speedscope.h"
#include "export/svg/svg.h"

static const struct format formats[] = {
    {"ptk", ".ptk", ptk_write, .needs_times = true},
    {"folded", ".folded", folded_write, .is_text = true},
    {"svg", ".svg", svg_write, .is_text = true},
    {"speedscope", ".json", speedscope_write, .needs_times = true, .is_text = true},
    {"html", ".html", html_write, .needs_times = true, .is_text = true},
    {"pprof", ".pb.gz", pprof_write, .is_text = false},
};

struct format_list {
    char text[128];
};

static struct format_list list_formats(bool by_ending)
{
    struct format_list list = {""};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(list.text);
        snprintf(list.text + length, sizeof(list.text) - length, "%s%s", i ? ", " : "",
                 by_ending ? formats[i].ending : formats[i].name);
    }
    return list;
}

int format_by_name(const char *name, const struct format **format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcasecmp(name, formats[i].name) == 0) {
            *format = &formats[i];
            return 0;
        }
    }
    return error_set(EINVAL, "'%s' is not one of %s", name, list_formats(false).text);
}

static bool ends_with(const char *path, size_t length, const char *ending)
{
    size_t size = strlen(ending);
    return length >= size && strncasecmp(path + length - size, ending, size) == 0;
}

static bool asks_for_gzip(const char *path, const struct format *format)
{
    return format->is_text && ends_with(path, strlen(path), ".gz");
}

int format_by_path(const char *path, const struct format **format)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(path) - (asks_for_gzip(path, &formats[i]) ? strlen(".gz") : 0);
        if (ends_with(path, length, formats[i].ending)) {
            *format = &formats[i];
            return 0;
        }
    }
    return error_remedy(error_set(EINVAL, "cannot tell the format of '%s' from its ending", path),
                        "use one of %s; a further .gz compresses a text format",
                        list_formats(true).text);
}

int export_to_path(const char *path, const struct format *format, const struct profile *profile,
                   const struct export_options *options)
{
    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(path, &output));
    int code = asks_for_gzip(path, format)
                   ? gzip_write(output.file, format->write, profile, options)
                   : format->write(output.file, profile, options);
    /* If the stream failed, committing refuses, with a message that names the file. */
    return code < 0 && !ferror(output.file) ? code : output_commit(&output);
}
