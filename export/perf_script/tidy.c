#include "export/perf_script/tidy.h"

/* `text`'s place in the span, or the span's end. */
static const char *find(struct span span, const char *text)
{
    const char *found = memmem(span.start, span_length(span), text, strlen(text));
    return found ? found : span.end;
}

static bool contains(struct span span, const char *text)
{
    return find(span, text) < span.end;
}

static struct span without_arguments(struct span name)
{
    /* In a Go method, "net/http.(*Client).Do", the parentheses hold the receiver. */
    if (contains((struct span){find(name, ".("), name.end}, ")."))
        return name;
    struct span rest = name;
    while ((rest.start = find(rest, "(")) < rest.end &&
           span_starts_with(rest, "(anonymous namespace)"))
        rest.start++;
    return (struct span){name.start, rest.start};
}

static int add_plain(struct bytes *line, struct span name)
{
    for (const char *c = name.start; c < name.end; c++)
        if (*c != '"' && *c != '\'')
            TRY(bytes_add(line, *c == ';' ? ":" : c, 1));
    return 0;
}

static int add_unknown(struct bytes *line, const struct script_frame *frame, bool with_address)
{
    struct span module = frame->module;
    const char *slash = memrchr(module.start, '/', span_length(module));
    module.start = slash ? slash + 1 : module.start;
    TRY(bytes_add_text(line, "["));
    TRY(span_is(module, SCRIPT_UNKNOWN) ? bytes_add_text(line, "unknown")
                                        : add_plain(line, module));
    if (with_address) {
        TRY(bytes_add_text(line, " <"));
        TRY(add_plain(line, frame->address));
        TRY(bytes_add_text(line, ">"));
    }
    return bytes_add_text(line, "]");
}

static const char *module_tag(struct span module, struct tidy_options options)
{
    if (options.kernel && (span_starts_with(module, "[") || span_ends_with(module, "vmlinux")) &&
        !contains(module, "unknown"))
        return "_[k]";
    return options.jit && script_is_perf_map(module) ? "_[j]" : "";
}

int tidy_frame(const struct script_frame *frame, struct tidy_options options, bool is_java,
               struct bytes *line)
{
    if (span_starts_with(frame->name, "("))
        return 0;
    /* Java's perf-map-agent writes inlined methods as "outer->inner". */
    for (struct span rest = frame->name; rest.start < rest.end;) {
        bool is_inlined = rest.start != frame->name.start;
        struct span whole = {rest.start, find(rest, "->")}, name = without_arguments(whole);
        rest.start = whole.end + (whole.end < rest.end ? strlen("->") : 0);
        if (is_java && span_starts_with(name, "L") && contains(name, "/"))
            name.start++;
        TRY(bytes_add_text(line, ";"));
        TRY(span_is(whole, SCRIPT_UNKNOWN) ? add_unknown(line, frame, options.addresses)
                                           : add_plain(line, name));
        if (!is_inlined)
            TRY(bytes_add_text(line, module_tag(frame->module, options)));
        else if (!span_ends_with(name, "_[i]"))
            TRY(bytes_add_text(line, "_[i]"));
    }
    return 0;
}
