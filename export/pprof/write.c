#include "export/pprof/pprof.h"

#include "base/clock.h"
#include "base/text.h"
#include "export/gzip.h"
#include "export/pprof/fields.h"
#include "export/pprof/protobuf.h"
#include "model/analysis/health.h"
#include "model/facts.h"

/* The samples that pprof cannot tell apart. */
struct total {
    const struct profile_sample *example;
    uint32_t node;
    uint64_t count, weight;
};

struct pprof {
    const struct profile *profile;
    struct view view;
    VEC(struct total) totals;
    struct interner names;        /* the string table, before escaping */
    struct map functions;         /* by name, file and first line */
    struct map marker_locations;  /* by name */
    VEC(uint32_t) locations;      /* by frame; 0 until it is written */
    VEC(uint64_t) mapping_limits; /* by module; 0 while none of its frames is written */
    uint32_t location_count;
    struct bytes top; /* fields of the file that have yet to be written out */
};

static const struct profile_symbol no_source;

static void pprof_deinit(struct pprof *pprof)
{
    view_deinit(&pprof->view);
    vec_deinit(&pprof->totals);
    interner_deinit(&pprof->names);
    map_deinit(&pprof->functions);
    map_deinit(&pprof->marker_locations);
    vec_deinit(&pprof->locations);
    vec_deinit(&pprof->mapping_limits);
    vec_deinit(&pprof->top);
}

static int name_id(struct pprof *pprof, const char *text)
{
    return interner_add(&pprof->names, text, strlen(text));
}

static int add_name(struct pprof *pprof, struct bytes *message, unsigned field, const char *text)
{
    return protobuf_number(message, field, TRY(name_id(pprof, text)));
}

static int function_id(struct pprof *pprof, const char *name, const char *file, uint32_t start_line)
{
    int name_string = TRY(name_id(pprof, name));
    int file_string = TRY(name_id(pprof, file));
    uint64_t key = pair_key(name_string, file_string);
    int id = map_get(&pprof->functions, key, start_line);
    if (id >= 0)
        return id;
    id = (int)pprof->functions.count + 1;
    /* Given a system name too, pprof would demangle again and cut off template arguments. */
    AUTO_VEC struct bytes function = {0};
    TRY(protobuf_number(&function, ANY_ID, id));
    TRY(protobuf_number(&function, FUNCTION_NAME, name_string));
    TRY(protobuf_number(&function, FUNCTION_FILE, file_string));
    TRY(protobuf_number(&function, FUNCTION_START_LINE, start_line));
    TRY(protobuf_move(&pprof->top, TOP_FUNCTION, &function));
    return map_put(&pprof->functions, key, start_line, id);
}

static int add_line(struct pprof *pprof, struct bytes *location, const char *name,
                    const struct profile_symbol *symbol)
{
    const char *file = profile_text(pprof->profile, symbol->file);
    AUTO_VEC struct bytes line = {0};
    TRY(protobuf_number(&line, LINE_FUNCTION,
                        TRY(function_id(pprof, name, file, symbol->start_line))));
    TRY(protobuf_number(&line, LINE_NUMBER, symbol->line));
    return protobuf_move(location, LOCATION_LINE, &line);
}

static int finish_location(struct pprof *pprof, struct bytes *location)
{
    TRY(protobuf_number(location, ANY_ID, ++pprof->location_count));
    TRY(protobuf_move(&pprof->top, TOP_LOCATION, location));
    return (int)pprof->location_count;
}

static int marker_location(struct pprof *pprof, const char *name)
{
    int string = TRY(name_id(pprof, name)), id = map_get(&pprof->marker_locations, string, 0);
    if (id >= 0)
        return id;
    AUTO_VEC struct bytes location = {0};
    TRY(add_line(pprof, &location, name, &no_source));
    return map_put(&pprof->marker_locations, string, 0, TRY(finish_location(pprof, &location)));
}

static int add_frame_lines(struct pprof *pprof, struct bytes *location,
                           const struct profile_frame *frame)
{
    const struct profile *profile = pprof->profile;
    for (uint32_t depth = frame->symbol_count; depth--;) {
        const struct profile_symbol *symbol = &profile->symbols.items[frame->first_symbol + depth];
        TRY(add_line(pprof, location, profile_text(profile, symbol->function), symbol));
    }
    if (frame->symbol_count)
        return 0;
    const char *name = profile_module_name(profile, frame->module);
    if (name[0] != '[')
        name = arena_printf(&pprof->names.arena, "[%s]", name[0] ? name : "unknown");
    return name ? add_line(pprof, location, name, &no_source) : -ENOMEM;
}

static int frame_location(struct pprof *pprof, uint32_t id)
{
    if (pprof->locations.items[id])
        return (int)pprof->locations.items[id];
    const struct profile_frame *frame = &pprof->profile->frames.items[id];
    uint64_t *limit = &pprof->mapping_limits.items[frame->module];
    *limit = MAX(*limit, MAX(frame->address, frame->address + 1));
    AUTO_VEC struct bytes location = {0};
    TRY(protobuf_number(&location, LOCATION_MAPPING, frame->module + 1));
    TRY(protobuf_number(&location, LOCATION_ADDRESS, frame->address));
    TRY(add_frame_lines(pprof, &location, frame));
    pprof->locations.items[id] = TRY(finish_location(pprof, &location));
    return (int)pprof->locations.items[id];
}

static int add_locations(struct pprof *pprof, const struct total *total, struct bytes *packed)
{
    const struct view *view = &pprof->view;
    const struct profile_stack *stacks = pprof->profile->stacks.items;
    if (total->example->state != STATE_RUNNING) {
        const char *wait = view_node_label(view, total->node)->name;
        TRY(bytes_add_varint(packed, TRY(marker_location(pprof, wait))));
    }
    for (uint32_t stack = total->example->stack; stack; stack = stacks[stack].parent)
        TRY(bytes_add_varint(packed, TRY(frame_location(pprof, stacks[stack].frame))));
    if (stack_end_is_truncated(total->example->end))
        TRY(bytes_add_varint(packed, TRY(marker_location(pprof, "[truncated]"))));
    if (!packed->count)
        TRY(bytes_add_varint(packed, TRY(marker_location(pprof, "[no stack]"))));
    return 0;
}

/* The stores expect times in nanoseconds. */
static uint64_t weight_scale(const struct view *view)
{
    return view->unit == UNIT_MICROSECONDS ? NS_PER_US : 1;
}

/* Without a unit of their own, the weights are written as counts of samples. */
static bool has_unit(const struct view *view)
{
    return view->unit != UNIT_UNKNOWN && view->unit != UNIT_SAMPLES;
}

static bool has_counts(const struct view *view)
{
    return has_unit(view) && profile_counts_samples(view->profile);
}

static int add_sample(struct pprof *pprof, const struct total *total)
{
    AUTO_VEC struct bytes sample = {0};
    AUTO_VEC struct bytes part = {0};
    TRY(add_locations(pprof, total, &part));
    TRY(protobuf_move(&sample, SAMPLE_LOCATIONS, &part));
    if (has_counts(&pprof->view))
        TRY(bytes_add_varint(&part, total->count));
    TRY(bytes_add_varint(&part, total->weight * weight_scale(&pprof->view)));
    TRY(protobuf_move(&sample, SAMPLE_VALUES, &part));
    uint32_t thread_name = pprof->profile->threads.items[total->example->thread].name;
    if (thread_name) {
        TRY(add_name(pprof, &part, LABEL_KEY, "thread"));
        TRY(add_name(pprof, &part, LABEL_TEXT, profile_text(pprof->profile, thread_name)));
        TRY(protobuf_move(&sample, SAMPLE_LABEL, &part));
    }
    return protobuf_move(&pprof->top, TOP_SAMPLE, &sample);
}

/* A view's node stands for the thread's name, the cut and the wait; the stack adds the lines. */
static int sum_entries(struct pprof *pprof)
{
    CLEANUP(map_deinit) struct map index = {0};
    vec_each(entry, &pprof->view.entries) {
        const struct profile_sample *sample = view_sample(&pprof->view, entry);
        int id = map_get(&index, entry->node, sample->stack);
        if (id < 0) {
            id = TRY(vec_push(&pprof->totals, (struct total){sample, entry->node, 0, 0}));
            TRY(map_put(&index, entry->node, sample->stack, id));
        }
        pprof->totals.items[id].count += sample->count;
        pprof->totals.items[id].weight += entry->weight;
    }
    return 0;
}

static int add_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
    AUTO_VEC struct bytes type = {0};
    TRY(add_name(pprof, &type, TYPE_NAME, name));
    TRY(add_name(pprof, &type, TYPE_UNIT, unit));
    return protobuf_move(&pprof->top, field, &type);
}

static int add_types(struct pprof *pprof)
{
    const struct view *view = &pprof->view;
    bool is_time = view->unit == UNIT_MICROSECONDS || view->unit == UNIT_NANOSECONDS;
    const char *unit = is_time ? "nanoseconds" : view->unit == UNIT_BYTES ? "bytes" : "count";
    const char *name = is_time && strstr(view->event, "-clock") ? "cpu" : view->event;
    char own_unit[32];
    snprintf(own_unit, sizeof(own_unit), OWN_UNIT_PREFIX "%s", unit_name(view->unit));
    TRY(name_id(pprof, own_unit));
    if (has_counts(view) || !has_unit(view))
        TRY(add_type(pprof, TOP_SAMPLE_TYPE, "samples", "count"));
    if (has_unit(view))
        TRY(add_type(pprof, TOP_SAMPLE_TYPE, name, unit));
    if (!has_counts(view))
        return 0;
    TRY(add_type(pprof, TOP_PERIOD_TYPE, name, unit));
    uint64_t mean = view->samples ? view->total * weight_scale(view) / view->samples : 0;
    return protobuf_number(&pprof->top, TOP_PERIOD, mean);
}

static int add_mapping(struct pprof *pprof, uint32_t id)
{
    const struct profile *profile = pprof->profile;
    const struct profile_module *module = &profile->modules.items[id];
    uint64_t limit = EXCHANGE(pprof->mapping_limits.items[id], 0);
    if (!limit)
        return 0;
    AUTO_VEC struct bytes mapping = {0};
    TRY(protobuf_number(&mapping, ANY_ID, id + 1));
    TRY(protobuf_number(&mapping, MAPPING_LIMIT, limit));
    TRY(add_name(pprof, &mapping, MAPPING_PATH, profile_text(profile, module->path)));
    TRY(add_name(pprof, &mapping, MAPPING_BUILD_ID, profile_text(profile, module->build_id)));
    TRY(protobuf_number(&mapping, MAPPING_HAS_FUNCTIONS, true));
    return protobuf_move(&pprof->top, TOP_MAPPING, &mapping);
}

/* pprof takes the first mapping for the program. That is where the heaviest stack begins. */
static int add_mappings(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    uint64_t heaviest = 0;
    uint32_t stack = 0;
    vec_each(total, &pprof->totals) {
        stack = total->weight > heaviest ? total->example->stack : stack;
        heaviest = MAX(heaviest, total->weight);
    }
    while (profile->stacks.items[stack].parent)
        stack = profile->stacks.items[stack].parent;
    TRY(add_mapping(pprof, profile->frames.items[profile->stacks.items[stack].frame].module));
    for (uint32_t id = 0; id < profile->modules.count; id++)
        TRY(add_mapping(pprof, id));
    return 0;
}

/* pprof prints the comments above its reports. */
static int add_facts(struct pprof *pprof)
{
    uint64_t number;
    if (fact_number(pprof->profile, FACT_STARTED, NULL, &number))
        TRY(protobuf_number(&pprof->top, TOP_TIME, number));
    if (fact_number(pprof->profile, FACT_ELAPSED, NULL, &number))
        TRY(protobuf_number(&pprof->top, TOP_DURATION, number));
    CLEANUP(health_deinit) struct health health = {0};
    TRY(health_init(&health, pprof->profile));
    vec_each(problem, &health.problems)
        TRY(add_name(pprof, &pprof->top, TOP_COMMENT, problem->message));
    return 0;
}

static int add_strings(struct pprof *pprof)
{
    AUTO_VEC struct bytes text = {0};
    vec_each(name, &pprof->names.strings) {
        AUTO_FREE char *plain = text_escape(TEXT_PLAIN, name->text);
        TRY(plain ? bytes_add_text(&text, plain) : -ENOMEM);
        TRY(protobuf_move(&pprof->top, TOP_STRING, &text));
    }
    return 0;
}

static void write_fields(struct pprof *pprof, struct gzip *out)
{
    gzip_add(out, pprof->top.items, pprof->top.count);
    pprof->top.count = 0;
}

static int write_message(struct gzip *out, const struct profile *profile,
                         const struct export_options *options)
{
    CLEANUP(pprof_deinit) struct pprof pprof = {.profile = profile};
    struct view_options view_options = options->view;
    view_options.with_entries = true;
    TRY(view_init(&pprof.view, profile, &view_options));
    if (pprof.view.total > INT64_MAX / weight_scale(&pprof.view))
        return error_set(ERANGE, "the profile's weights add up to more than 63 bits hold");
    TRY(vec_extend(&pprof.locations, profile->frames.count));
    TRY(vec_extend(&pprof.mapping_limits, profile->modules.count));
    TRY(name_id(&pprof, ""));
    TRY(add_types(&pprof));
    TRY(sum_entries(&pprof));
    vec_each(total, &pprof.totals) {
        TRY(add_sample(&pprof, total));
        write_fields(&pprof, out);
    }
    TRY(add_mappings(&pprof));
    TRY(add_facts(&pprof));
    TRY(add_strings(&pprof));
    write_fields(&pprof, out);
    return 0;
}

int pprof_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    CLEANUP(gzip_deinit) struct gzip gzip = {0};
    TRY(gzip_init(&gzip, out));
    TRY(write_message(&gzip, profile, options));
    gzip_finish(&gzip);
    return 0;
}
