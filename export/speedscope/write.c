/* Jansson writes every value, a piece at a time, so that the samples are never one tree in memory.
 * Only the punctuation between the pieces is written here. */
#include "export/speedscope/speedscope.h"

#include <string.h>

#include "base/text.h"
#include "model/facts.h"

enum {
    WEIGHTS_AT_ONCE = 4096
};

/* One thread's entries, which are adjacent. */
struct track {
    const struct view_entry *entries;
    size_t count;
    uint64_t total;
};

struct speedscope {
    FILE *out;
    struct view view;
    VEC(struct track) tracks;
    VEC(uint32_t) frames; /* by label: its index in the file's frames */
    VEC(char *) stacks;   /* by node: its JSON, once a sample has needed it */
};

static void speedscope_deinit(struct speedscope *file)
{
    view_deinit(&file->view);
    vec_deinit(&file->tracks);
    vec_deinit(&file->frames);
    vec_each(stack, &file->stacks)
        free(*stack);
    vec_deinit(&file->stacks);
}

/* Writes the members of an object or an array without its brackets, and releases it. */
static int write_members(FILE *out, const char *before, json_t *value, const char *after)
{
    CLEANUP(cleanup_json) json_t *owned = value;
    fputs(before, out);
    if (!owned || (json_dumpf(owned, out, JSON_COMPACT | JSON_EMBED) < 0 && !ferror(out)))
        return error_no_memory();
    fputs(after, out);
    return 0;
}

static const struct profile_thread *entry_thread(const struct view *view,
                                                 const struct view_entry *entry)
{
    return &view->profile->threads.items[view_sample(view, entry)->thread];
}

static int compare_by_thread(const void *left, const void *right, void *context)
{
    const struct view *view = context;
    const struct view_entry *a = left, *b = right;
    int order = COMPARE(entry_thread(view, a)->first, entry_thread(view, b)->first);
    order = order ? order : COMPARE(view_sample(view, a)->time, view_sample(view, b)->time);
    return order ? order : COMPARE(a->sample, b->sample);
}

static int find_tracks(struct speedscope *file)
{
    struct view *view = &file->view;
    /* speedscope refuses a file without a profile. */
    TRY(vec_push(&file->tracks, (struct track){.entries = view->entries.items}));
    if (view->entries.count)
        qsort_r(view->entries.items, view->entries.count, sizeof(struct view_entry),
                compare_by_thread, (void *)view);
    vec_each(entry, &view->entries) {
        if (entry_thread(view, entry)->first !=
            entry_thread(view, vec_last(&file->tracks)->entries)->first)
            TRY(vec_push(&file->tracks, (struct track){.entries = entry}));
        vec_last(&file->tracks)->count++;
        vec_last(&file->tracks)->total += entry->weight;
    }
    return 0;
}

static int write_frames(struct speedscope *file)
{
    const struct view *view = &file->view;
    TRY(vec_extend(&file->frames, view->labels.count));
    for (uint32_t i = 1, count = 0; i < view->labels.count; i++) {
        const struct view_label *label = &view->labels.items[i];
        if (label->kind == LABEL_THREAD)
            continue;
        json_t *source = label->file ? text_json(profile_text(view->profile, label->file)) : NULL;
        json_t *frame = json_pack("{so so*}", "name", text_json(label->name), "file", source);
        TRY(write_members(file->out, count ? ",\n{" : "{", frame, "}"));
        file->frames.items[i] = count++;
    }
    return 0;
}

static char *dump_stack(const struct speedscope *file, uint32_t node)
{
    CLEANUP(cleanup_json) json_t *leaf_first = json_array();
    for (; node; node = view_node_parent(&file->view, node)) {
        uint32_t label = label_tree_label(&file->view.tree, node);
        if (file->view.labels.items[label].kind != LABEL_THREAD &&
            json_array_append_new(leaf_first, json_integer(file->frames.items[label])) < 0)
            return NULL;
    }
    CLEANUP(cleanup_json) json_t *stack = json_array();
    for (size_t i = json_array_size(leaf_first); i--;)
        if (json_array_append(stack, json_array_get(leaf_first, i)) < 0)
            return NULL;
    return json_dumps(stack, JSON_COMPACT);
}

static int write_samples(struct speedscope *file, const struct track *track)
{
    for (size_t i = 0; i < track->count && !ferror(file->out); i++) {
        char **stack = &file->stacks.items[track->entries[i].node];
        if (!*stack)
            *stack = dump_stack(file, track->entries[i].node);
        if (!*stack)
            return error_no_memory();
        fputs(i ? ",\n" : "", file->out);
        fputs(*stack, file->out);
    }
    return 0;
}

static int write_weights(FILE *out, const struct track *track)
{
    for (size_t first = 0; first < track->count; first += WEIGHTS_AT_ONCE) {
        CLEANUP(cleanup_json) json_t *weights = json_array();
        for (size_t i = first; i < MIN(track->count, first + WEIGHTS_AT_ONCE); i++)
            if (json_array_append_new(weights, json_integer(track->entries[i].weight)) < 0)
                return error_no_memory();
        TRY(write_members(out, first ? ",\n" : "", TAKE(weights), ""));
    }
    return 0;
}

/* A thread goes by its last name: its first is often that of the shell that started it. */
static json_t *track_name(const struct view *view, const struct track *track)
{
    if (!track->count)
        return json_string("no samples");
    const struct profile_thread *thread = entry_thread(view, &track->entries[track->count - 1]);
    const char *name = thread->name ? profile_text(view->profile, thread->name) : "all";
    char text[512];
    snprintf(text, sizeof(text), "%.400s (tid %u)", name, thread->tid);
    return text_json(thread->tid ? text : name);
}

static json_t *thread_names(const struct view *view, const struct track *track)
{
    CLEANUP(cleanup_json) json_t *pairs = json_array();
    for (size_t i = 0; i < track->count; i++) {
        uint32_t name = entry_thread(view, &track->entries[i])->name;
        if (i && name == entry_thread(view, &track->entries[i - 1])->name)
            continue;
        json_t *text = text_json(profile_text(view->profile, name));
        if (json_array_append_new(pairs, json_pack("[Io]", (json_int_t)i, text)) < 0)
            return NULL;
    }
    return TAKE(pairs);
}

static int write_track(struct speedscope *file, const struct track *track)
{
    enum unit unit = file->view.unit;
    const char *unit_text = unit == UNIT_MICROSECONDS  ? "microseconds"
                            : unit == UNIT_NANOSECONDS ? "nanoseconds"
                            : unit == UNIT_BYTES       ? "bytes"
                                                       : "none";
    json_t *head =
        json_pack("{ss so so ss si sI}", "type", "sampled", "name", track_name(&file->view, track),
                  "threadNames", thread_names(&file->view, track), "unit", unit_text, "startValue",
                  0, "endValue", (json_int_t)track->total);
    TRY(write_members(file->out, track == file->tracks.items ? "{" : ",\n{", head,
                      ",\n\"samples\":["));
    TRY(write_samples(file, track));
    fputs("],\n\"weights\":[", file->out);
    TRY(write_weights(file->out, track));
    fputs("]}", file->out);
    return 0;
}

static json_t *own_keys(const struct view *view)
{
    bool is_summed = !profile_counts_samples(view->profile);
    vec_each(entry, &view->entries)
        is_summed |= view_sample(view, entry)->count != 1;
    const char *partial = profile_why_partial(view->profile);
    return json_pack("{so ss sb so}", "event", text_json(view->event), "unit",
                     unit_name(view->unit), "summed", is_summed, "partial",
                     partial ? text_json(partial) : json_null());
}

static json_t *file_head(const struct speedscope *file, const char *title)
{
    size_t busiest = 0;
    for (size_t i = 1; i < file->tracks.count; i++)
        if (file->tracks.items[i].total > file->tracks.items[busiest].total)
            busiest = i;
    title = title ? title : fact_text(file->view.profile, FACT_TARGET, NULL);
    char name[512];
    bool is_partial = profile_why_partial(file->view.profile);
    title = title ? title : "profile";
    snprintf(name, sizeof(name), "%.400s (partial)", title);
    return json_pack("{ss si ss so so sI}", "$schema",
                     "https://www.speedscope.app/file-format-schema.json", "version", 1, "exporter",
                     "ptk@" PTK_VERSION, "name", text_json(is_partial ? name : title), "ptk",
                     own_keys(&file->view), "activeProfileIndex", (json_int_t)busiest);
}

int speedscope_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    CLEANUP(speedscope_deinit) struct speedscope file = {.out = out};
    struct view_options view_options = options->view;
    view_options.with_entries = true;
    TRY(view_init(&file.view, profile, &view_options));
    if (file.view.total > INT64_MAX)
        return error_set(ERANGE, "the profile's weights add up to more than 63 bits hold");
    TRY(find_tracks(&file));
    TRY(vec_extend(&file.stacks, label_tree_size(&file.view.tree)));
    TRY(write_members(out, "{", file_head(&file, options->flame.title),
                      ",\n\"shared\":{\"frames\":["));
    TRY(write_frames(&file));
    fputs("]},\n\"profiles\":[", out);
    vec_each(track, &file.tracks)
        TRY(write_track(&file, track));
    fputs("]}\n", out);
    return 0;
}
