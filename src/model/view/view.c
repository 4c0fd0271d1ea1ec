#include "model/view/view.h"

#include <string.h>

#include "base/clock.h"
#include "base/pattern.h"
#include "model/causes/blame.h"
#include "model/causes/critical_path.h"
#include "model/facts.h"
#include "model/fields.h"
#include "model/view/view_tree.h"

const char *const view_kind_names[VIEW_KIND_COUNT] = {
    [VIEW_CPU] = "cpu",     [VIEW_WAIT] = "wait",         [VIEW_WALL] = "wall",
    [VIEW_BLAME] = "blame", [VIEW_CRITICAL] = "critical",
};

/* Which samples a view keeps, before it looks at their stacks. */
struct selection {
    const struct view_options *options;
    int event; /* the sampled event, or -1 */
    bool waits, count_samples;
    struct field_weight by_field;
    VEC(bool) threads;
    VEC(double) scales; /* by thread: microseconds for each cycle or ns, in the wall view */
};

static void selection_deinit(struct selection *selection)
{
    vec_deinit(&selection->threads);
    vec_deinit(&selection->scales);
}

static int find_event(const struct profile *profile, enum event_role role, const char *name)
{
    vec_each(event, &profile->events)
        if (event->role == role && (!name || strcmp(profile_text(profile, event->name), name) == 0))
            return (int)(event - profile->events.items);
    return -1;
}

static int no_such_event(const struct profile *profile, const char *name)
{
    char names[512] = "";
    vec_each(event, &profile->events) {
        size_t length = strlen(names);
        if (event->role == EVENT_SAMPLED)
            snprintf(names + length, sizeof(names) - length, "%s%s", length ? ", " : "",
                     profile_text(profile, event->name));
    }
    return error_remedy(error_set(ENOENT, "the profile has no event '%s'", name), "it has: %s",
                        names);
}

/* To convert cycles to time, each thread's measured time on the CPU is divided among its samples by
 * their cycles. */
static int select_wall_event(struct selection *selection, const struct profile *profile)
{
    int event = selection->event = profile_time_event(profile);
    if (event < 0)
        return error_remedy(
            error_set(ENOENT, "the wall view needs samples of a clock or of cycles"),
            "add -e cpu-clock to the recording, or use --view wait");
    if (profile->events.items[event].unit == UNIT_MICROSECONDS)
        return 0;
    TRY(vec_extend(&selection->scales, profile->threads.count));
    if (profile->events.items[event].unit == UNIT_NANOSECONDS) {
        vec_each(scale, &selection->scales)
            *scale = 1.0 / NS_PER_US;
        return 0;
    }
    AUTO_FREE double *cycles = calloc(profile->threads.count + 1, sizeof(*cycles));
    if (!cycles)
        return error_no_memory();
    vec_each(sample, &profile->samples)
        if (sample->event == event)
            cycles[sample->thread] += (double)sample->weight;
    bool user_only = fact_text(profile, FACT_KERNEL_UNSEEN, NULL);
    vec_each(life, &profile->lives) {
        uint64_t running = life->in_state[STATE_RUNNING];
        uint64_t sampled = running - (user_only ? MIN(life->kernel, running) : 0);
        selection->scales.items[life->thread] +=
            (double)sampled / NS_PER_US / MAX(cycles[life->thread], 1);
    }
    return 0;
}

static int select_field(struct selection *selection, struct view *view)
{
    const struct profile *profile = view->profile;
    const struct view_options *options = selection->options;
    if (options->kind != VIEW_CPU)
        return error_set(EINVAL, "cannot weigh by '%s': waits have no fields", options->weight_by);
    TRY(field_weight_init(&selection->by_field, profile, options->event ? selection->event : -1,
                          options->weight_by));
    const struct profile_field *field = selection->by_field.field;
    selection->event = (int)field->event;
    view->unit = field->unit;
    char *name;
    if (asprintf(&name, "%s.%s", profile_event_name(profile, field->event),
                 profile_text(profile, field->name)) < 0)
        return error_no_memory();
    view->event = view->field_name = name;
    return 0;
}

static int select_events(struct selection *selection, struct view *view)
{
    const struct profile *profile = view->profile;
    const struct view_options *options = selection->options;
    selection->event = find_event(profile, EVENT_SAMPLED, options->event);
    if (selection->event < 0 && options->event)
        return no_such_event(profile, options->event);
    view->event = "";
    if (selection->event >= 0) {
        view->event = profile_event_name(profile, selection->event);
        view->unit = profile->events.items[selection->event].unit;
    }
    selection->waits = options->kind != VIEW_CPU;
    if (view_kind_follows_wakeups(options->kind))
        TRY(schedule_check(profile));
    if (selection->waits) {
        if (find_event(profile, EVENT_WAIT, NULL) < 0)
            return error_remedy(error_set(ENOENT, "the profile holds no waits"),
                                "record it with 'ptk record', without --no-waits");
        view->event = view_kind_names[options->kind];
        view->unit = UNIT_MICROSECONDS;
    }
    if (options->kind == VIEW_WAIT)
        selection->event = -1;
    if (options->weight_by && view_kind_follows_wakeups(options->kind))
        return error_set(EINVAL, "cannot weigh by '%s': the %s view is always in time",
                         options->weight_by, view->event);
    if (options->kind == VIEW_WALL)
        TRY(select_wall_event(selection, profile));
    if (options->weight_by && strcmp(options->weight_by, "samples") != 0)
        return select_field(selection, view);
    /* Folded stacks have no separate sample counts, so their weights are used as they are. */
    selection->count_samples =
        options->weight_by && view->unit != UNIT_UNKNOWN && view->unit != UNIT_SAMPLES;
    if (selection->count_samples && !view_counts_samples(view))
        return error_set(EINVAL,
                         "cannot weigh by samples: this input does not say how many it has");
    if (selection->count_samples)
        view->unit = UNIT_SAMPLES;
    return 0;
}

static int select_threads(struct selection *selection, const struct profile *profile)
{
    const char *wanted = selection->options->thread;
    bool knows_threads = !profile->threads.count;
    vec_each(thread, &profile->threads)
        knows_threads |= thread->name || thread->tid;
    if (wanted && !knows_threads)
        return error_remedy(error_set(EINVAL, "--thread needs threads, and this input names none"),
                            "in folded stacks, --focus matches the first frame too");
    CLEANUP(pattern_deinit) struct pattern pattern;
    pattern_init(&pattern, wanted, &profile->strings);
    uint64_t tid = 0;
    bool by_id = false;
    if (wanted && parse_unsigned(wanted, &tid) == 0)
        vec_each(thread, &profile->threads)
            by_id |= thread->tid == tid;
    TRY(vec_reserve(&selection->threads, profile->threads.count + 1));
    vec_each(thread, &profile->threads) {
        const char *name = profile_text(profile, thread->name);
        TRY(vec_push(&selection->threads,
                     by_id ? thread->tid == tid : pattern_matches(&pattern, name)));
    }
    return 0;
}

/* Gives the sample's weight in this view, or false if the view leaves it out. */
static bool weigh(const struct selection *selection, const struct profile *profile,
                  const struct profile_sample *sample, uint64_t *weight)
{
    bool is_wait = profile->events.items[sample->event].role == EVENT_WAIT;
    bool wanted = !is_wait                         ? sample->event == selection->event
                  : sample->state == STATE_RUNNING ? selection->options->kind == VIEW_WALL
                                                   : selection->waits;
    if (!wanted || !selection->threads.items[sample->thread])
        return false;
    *weight = sample->weight;
    if (!is_wait && selection->scales.count) {
        double scaled = (double)*weight * selection->scales.items[sample->thread] + 0.5;
        *weight = scaled < 0x1p64 ? (uint64_t)scaled : UINT64_MAX;
    }
    struct time_range range = selection->options->time;
    if (range.from || range.to) {
        /* A wait has a duration, and only the part inside the range counts. A pool is
         * spread evenly over its span. */
        uint64_t end = is_wait ? sample_span_end(sample) : sample->time + 1;
        uint64_t from = MAX(sample->time, range.from), to = range.to ? MIN(end, range.to) : end;
        if (from >= to)
            return false;
        uint64_t inside = (to - from) / NS_PER_US;
        if (is_wait)
            *weight = sample->span ? (unsigned __int128)*weight * inside / sample->span : inside;
    }
    if (selection->count_samples)
        *weight = sample->count;
    return true;
}

/* Drops the weight of every node that has no matching function at or above it. */
static int apply_focus(struct view *view, const char *focus)
{
    CLEANUP(pattern_deinit) struct pattern pattern;
    pattern_init(&pattern, focus, &view->names);
    AUTO_VEC VEC(bool) matches = {0};
    vec_each(label, &view->labels)
        TRY(vec_push(&matches,
                     label->kind != LABEL_THREAD && pattern_matches(&pattern, label->name)));
    struct label_tree *tree = &view->tree;
    CLEANUP(id_set_deinit) struct id_set kept = {0};
    TRY(id_set_reserve(&kept, label_tree_size(tree)));
    for (uint32_t node = 1; node < label_tree_size(tree) && matches.count; node++) {
        if (!id_set_has(&kept, label_tree_parent(tree, node)) &&
            !matches.items[label_tree_label(tree, node)])
            continue;
        id_set_add(&kept, node);
        if (label_tree_end(tree, node) >= 0)
            TRY(label_tree_add_cost(tree, node, label_tree_self(tree, node)));
    }
    size_t count = 0;
    vec_each(entry, &view->entries)
        if (id_set_has(&kept, entry->node))
            view->entries.items[count++] = *entry;
    view->entries.count = count;
    return label_tree_finish(tree);
}

static int compare_entries(const void *left, const void *right, void *view)
{
    const struct view_entry *a = left, *b = right;
    int order = COMPARE(view_sample(view, a)->time, view_sample(view, b)->time);
    return order ? order : COMPARE(a->sample, b->sample);
}

static void sort_entries(struct view *view)
{
    struct view_entry *entries = view->entries.items;
    for (size_t i = 1; i < view->entries.count; i++)
        if (view_sample(view, &entries[i])->time < view_sample(view, &entries[i - 1])->time)
            qsort_r(entries, view->entries.count, sizeof(*entries), compare_entries, view);
}

static int add_entry(struct view_tree *tree, struct view_entry entry)
{
    struct view *view = tree->view;
    const struct profile_sample *sample = view_sample(view, &entry);
    entry.node = TRY(view_tree_place(tree, sample, view_source(view, &entry)));
    if (__builtin_add_overflow(view->total, entry.weight, &view->total))
        return error_set(ERANGE, "the profile's weights add up to more than 64 bits hold");
    TRY(label_tree_add_cost(&view->tree, entry.node, (struct cost){entry.weight, sample->count}));
    return tree->options->with_entries || view->lacks_calls ? vec_push(&view->entries, entry) : 0;
}

static int add_samples(struct view_tree *tree, const struct selection *selection)
{
    const struct profile *profile = tree->view->profile;
    vec_each(sample, &profile->samples) {
        uint64_t weight;
        if (!weigh(selection, profile, sample, &weight))
            continue;
        if (selection->by_field.field)
            TRY(field_weight_of(&selection->by_field, profile, sample, &weight));
        TRY(add_entry(tree, (struct view_entry){sample - profile->samples.items, 0, weight}));
    }
    return 0;
}

static int add_charges(struct view_tree *tree, const struct selection *selection)
{
    struct view *view = tree->view;
    CLEANUP(schedule_deinit) struct schedule schedule;
    TRY(schedule_init(&schedule, view->profile));
    CLEANUP(charges_deinit) struct charges charges;
    charges_init(&charges, &schedule, tree->options->time.from, tree->options->time.to);
    TRY(view->kind == VIEW_BLAME ? blame_charge_all(&charges) : critical_path_charge(&charges));
    uint64_t carry = 0;
    vec_each(charge, &charges.list) {
        uint64_t weight = (charge->ns + carry) / NS_PER_US;
        carry = (charge->ns + carry) % NS_PER_US;
        if (!weight || !selection->threads.items[charge->row.thread])
            continue;
        TRY(vec_push(&view->row_sources, charge->sample));
        TRY(add_entry(tree,
                      (struct view_entry){TRY(vec_push(&view->rows, charge->row)), 0, weight}));
    }
    return 0;
}

static int grow_tree(struct view *view, const struct selection *selection)
{
    CLEANUP(view_tree_deinit) struct view_tree tree;
    TRY(view_tree_init(&tree, view, selection->options));
    return view_kind_follows_wakeups(view->kind) ? add_charges(&tree, selection)
                                                 : add_samples(&tree, selection);
}

int view_init(struct view *view, const struct profile *profile, const struct view_options *options)
{
    *view = (struct view){.profile = profile, .kind = options->kind};
    if (profile->untimed && (options->time.from || options->time.to))
        return error_set(EINVAL, "--time needs timestamps, and this input has none");
    CLEANUP(selection_deinit) struct selection selection = {.options = options};
    TRY(select_events(&selection, view));
    TRY(select_threads(&selection, profile));
    /* With few stacks and many samples, the tree is smaller than the entries. */
    view->lacks_calls =
        options->for_sums && !options->focus && profile->stacks.count > profile->samples.count;
    TRY(grow_tree(view, &selection));
    TRY(label_tree_finish(&view->tree));
    if (options->with_entries)
        sort_entries(view);
    if (options->focus)
        TRY(apply_focus(view, options->focus));
    view->total = label_tree_total(&view->tree, 0);
    vec_each(cost, &view->tree.costs)
        view->samples += cost->samples;
    return 0;
}

void view_scale(struct view *view, uint64_t factor)
{
    view->total *= factor;
    vec_each(entry, &view->entries)
        entry->weight *= factor;
    vec_each(cost, &view->tree.costs)
        cost->weight *= factor;
    vec_each(total, &view->tree.totals)
        *total *= factor;
}

int view_check(const struct profile *profile, const struct view_options *options)
{
    CLEANUP(view_deinit) struct view view = {0};
    return view_init(&view, profile, options);
}

void view_deinit(struct view *view)
{
    vec_deinit(&view->labels);
    label_tree_deinit(&view->tree);
    vec_deinit(&view->symbol_labels);
    vec_deinit(&view->module_labels);
    vec_deinit(&view->entries);
    vec_deinit(&view->rows);
    vec_deinit(&view->row_sources);
    interner_deinit(&view->names);
    free(TAKE(view->field_name));
}

/* Times that are summed over threads and merged runs may overflow if converted to nanoseconds. */
static struct short_text format_microseconds(uint64_t us)
{
    if (us <= UINT64_MAX / NS_PER_US)
        return format_duration(us * NS_PER_US);
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.0f s", (double)us / 1e6);
    return result;
}

struct short_text format_weight(enum unit unit, uint64_t weight)
{
    switch (unit) {
    case UNIT_MICROSECONDS:
        return format_microseconds(weight);
    case UNIT_NANOSECONDS:
        return format_duration(weight);
    case UNIT_BYTES:
        return format_bytes(weight);
    default:
        return format_count(weight);
    }
}

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[STATE_COUNT] = {
        [STATE_RUNNING] = "running",
        [STATE_WAIT_DISK] = "disk",
        [STATE_WAIT_OTHER] = "sleep or lock",
        [STATE_WAIT_UNKNOWN] = "unknown",
        [STATE_RUNQUEUE] = "CPU",
    };
    return names[state];
}
