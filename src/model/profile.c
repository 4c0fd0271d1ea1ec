#include "model/profile.h"

#include <string.h>

#include "base/prefix_tree.h"
#include "model/fields.h"
#include "model/profile_tables.h"

int profile_create(struct profile **profile)
{
    CLEANUP(cleanup_profile) struct profile *created = calloc(1, sizeof(*created));
    if (!created)
        return error_no_memory();
    TRY(profile_add_module(created, NULL, NULL, MODULE_USER));
    TRY(vec_extend(&created->frames, 1));
    TRY(vec_extend(&created->stacks, 1));
    *profile = TAKE(created);
    return 0;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    interner_deinit(&profile->strings);
    vec_deinit(&profile->details);
    table_each(table) {
        free(table_rows(table, profile).items);
        if (table->index_offset)
            map_deinit(table_index(table, profile));
    }
    free(profile);
}

int profile_add_string(struct profile *profile, const char *text)
{
    text = text ? text : "";
    return interner_add(&profile->strings, text, strnlen(text, PROFILE_MAX_NAME));
}

int profile_add_module(struct profile *profile, const char *path, const char *build_id,
                       enum module_kind kind)
{
    struct profile_module module = {.kind = kind};
    module.path = TRY(profile_add_string(profile, path));
    module.build_id = TRY(profile_add_string(profile, build_id));
    uint64_t key = pair_key(module.path, module.build_id);
    int id = map_get(&profile->module_index, key, kind);
    if (id >= 0)
        return id;
    id = TRY(vec_push(&profile->modules, module));
    return map_put(&profile->module_index, key, kind, id);
}

int profile_add_frame(struct profile *profile, uint32_t module, uint64_t address)
{
    int id = map_get(&profile->frame_index, address, module);
    if (id >= 0)
        return id;
    id = TRY(vec_push(&profile->frames, (struct profile_frame){address, module, 0, 0}));
    return map_put(&profile->frame_index, address, module, id);
}

int profile_add_named_frame(struct profile *profile, uint32_t module, uint32_t function)
{
    /* Module ids are below 2^31, so the tag's top bit can mark keys that are names and not
     * addresses. */
    uint32_t tag = module | 1U << 31;
    int id = map_get(&profile->frame_index, function, tag);
    if (id >= 0)
        return id;
    id = TRY(vec_push(&profile->frames, (struct profile_frame){.module = module}));
    TRY(profile_add_symbol(profile, (struct profile_symbol){.frame = id, .function = function}));
    return map_put(&profile->frame_index, function, tag, id);
}

bool profile_stack_ends_in(const struct profile *profile, uint32_t stack, const char *marker)
{
    const struct profile_frame *frame = profile_stack_frame(profile, stack);
    return profile->modules.items[frame->module].kind == MODULE_MARKER && frame->symbol_count &&
           !strcmp(profile_text(profile, profile_frame_symbol(profile, frame, 0)->function),
                   marker);
}

int profile_add_marker(struct profile *profile, const char *name)
{
    int module = TRY(profile_add_module(profile, NULL, NULL, MODULE_MARKER));
    int function = TRY(profile_add_string(profile, name));
    return profile_add_named_frame(profile, module, function);
}

int profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
    return prefix_tree_child(&profile->stack_index, &profile->stacks, parent, frame);
}

void profile_link_symbol(struct profile *profile, uint32_t id)
{
    const struct profile_symbol *symbol = &profile->symbols.items[id];
    struct profile_frame *frame = &profile->frames.items[symbol->frame];
    frame->first_symbol = id - symbol->depth;
    frame->symbol_count = symbol->depth + 1;
}

int profile_add_symbol(struct profile *profile, struct profile_symbol symbol)
{
    int id = TRY(vec_push(&profile->symbols, symbol));
    profile_link_symbol(profile, id);
    return id;
}

int profile_add_thread(struct profile *profile, uint32_t pid, uint32_t tid, const char *name,
                       int earlier)
{
    struct profile_thread thread = {.pid = pid, .tid = tid};
    thread.name = TRY(profile_add_string(profile, name));
    thread.first = earlier < 0 ? profile->threads.count : profile->threads.items[earlier].first;
    thread.creator = profile->threads.count;
    return vec_push(&profile->threads, thread);
}

int profile_add_event(struct profile *profile, const char *name, enum unit unit,
                      enum event_role role)
{
    if (profile->events.count == PROFILE_MAX_EVENTS)
        return error_set(E2BIG, "a profile holds at most %d events", PROFILE_MAX_EVENTS);
    struct profile_event event = {.unit = unit, .role = role};
    event.name = TRY(profile_add_string(profile, name));
    return vec_push(&profile->events, event);
}

int profile_add_notice(struct profile *profile, enum notice_kind kind, const char *message,
                       const char *remedy)
{
    struct profile_notice notice = {.kind = kind};
    notice.message = TRY(profile_add_string(profile, message));
    notice.remedy = TRY(profile_add_string(profile, remedy));
    vec_each(earlier, &profile->notices)
        if (earlier->message == notice.message)
            return (int)(earlier - profile->notices.items);
    return vec_push(&profile->notices, notice);
}

int profile_sum_samples(struct profile *profile)
{
    AUTO_FREE struct field_layout *layouts = NULL;
    TRY(field_layouts(profile, &layouts));
    profile->untimed = true;
    struct profile_sample *samples = profile->samples.items;
    size_t next = profile->summed;
    int code = 0;
    for (; next < profile->samples.count; next++) {
        struct profile_sample sample = samples[next];
        uint64_t key = pair_key(sample.thread, sample.stack);
        struct details details = details_of(profile, &sample);
        if (details.size)
            key = hash_mix(key, details_signs(details, layouts[sample.event]));
        uint32_t tag = sample_tag(&sample);
        int id = map_get(&profile->sum_index, key, tag);
        if (id >= 0 && samples[id].count <= UINT32_MAX - sample.count) {
            samples[id].weight += sample.weight;
            samples[id].stalled += sample.stalled;
            samples[id].count += sample.count;
            details_sum(profile, &samples[id], details, layouts[sample.event]);
            continue;
        }
        code = map_put(&profile->sum_index, key, tag, profile->summed);
        if (code < 0)
            break;
        sample.time = sample.pooled = sample.span = 0;
        sample.cpu = NO_CPU;
        details_keep(profile, &sample, layouts[sample.event]);
        samples[profile->summed++] = sample;
    }
    /* After a failure, the remaining samples are kept unsummed, so that no weight is lost. */
    size_t rest = profile->samples.count - next;
    if (rest)
        memmove(&samples[profile->summed], &samples[next], rest * sizeof(*samples));
    else
        profile->details.count = profile->details_kept;
    profile->samples.count = profile->summed + rest;
    return MIN(code, 0);
}

void profile_drop_indexes(struct profile *profile)
{
    map_deinit(&profile->stack_index);
    map_deinit(&profile->sum_index);
}

static bool counts_cycles(const char *name)
{
    static const char *const names[] = {"cycles", "cpu-cycles", "ref-cycles"};
    /* On a hybrid CPU, perf's name is as in "cpu_core/cycles:P/". */
    name = strchr(name, '/') ? strchr(name, '/') + 1 : name;
    size_t length = strcspn(name, ":/,");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (length == strlen(names[i]) && strncasecmp(name, names[i], length) == 0)
            return true;
    return false;
}

int profile_time_event(const struct profile *profile)
{
    vec_each(event, &profile->events)
        if (event->role == EVENT_SAMPLED &&
            (event->unit == UNIT_MICROSECONDS || event->unit == UNIT_NANOSECONDS ||
             counts_cycles(profile_text(profile, event->name))))
            return (int)(event - profile->events.items);
    return -1;
}

const char *profile_module_name(const struct profile *profile, uint32_t module)
{
    return basename(profile_module_path(profile, module));
}

bool profile_module_is_c_library(const struct profile *profile, uint32_t module)
{
    const char *name = profile_module_name(profile, module);
    return strncmp(name, "libc.so", 7) == 0 || strncmp(name, "libc-2", 6) == 0 ||
           strncmp(name, "libpthread", 10) == 0 || strncmp(name, "ld-musl", 7) == 0;
}

const char *unit_name(enum unit unit)
{
    static const char *const names[] = {
        [UNIT_COUNT] = "count",    [UNIT_MICROSECONDS] = "us", [UNIT_SAMPLES] = "samples",
        [UNIT_NANOSECONDS] = "ns", [UNIT_BYTES] = "bytes",     [UNIT_UNKNOWN] = "unknown",
    };
    return names[MIN(unit, UNIT_UNKNOWN)];
}
