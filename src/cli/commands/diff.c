#include <string.h>

#include "base/clock.h"
#include "base/output.h"
#include "cli/diff/diff_output.h"
#include "cli/inputs.h"
#include "cli/messages.h"
#include "cli/options/view_options.h"
#include "cli/outputs.h"
#include "cli/report/report_options.h"
#include "export/source.h"
#include "export/svg/svg.h"
#include "model/analysis/health.h"
#include "model/facts.h"

struct diff_settings {
    struct text_list inputs, outputs, conditions;
    bool json, markdown, normalise, force;
    enum diff_order order;
    uint64_t limit;
    double tolerance, drift; /* percent */
    struct debug_settings debug;
    struct export_options export;
};

/* One of the two profiles. */
struct side {
    const char *path;
    struct profile *profile;
    struct view view;
};

static void side_deinit(struct side *side)
{
    view_deinit(&side->view);
    profile_destroy(side->profile);
}

/* Time that is missing from one side looks like a change, so say what would mislead. */
static int warn_of_problems(const struct side *side)
{
    static const char *const distorting[] = {"failed", "lost", "throttled", "undersampled",
                                             "truncated"};
    CLEANUP(health_deinit) struct health health;
    TRY(health_init(&health, side->profile));
    vec_each(problem, &health.problems)
        for (size_t i = 0; i < COUNT_OF(distorting); i++)
            if (strcmp(problem->kind, distorting[i]) == 0)
                say("%s: %s", side->path, problem->message);
    return 0;
}

static int side_view(struct side *side, struct view_options options)
{
    const char *path = side->path;
    options.by_name_only = options.with_entries = true;
    int result = view_init(&side->view, side->profile, &options);
    if (result < 0)
        return error_prefix(result, "%s", path);
    if (!side->view.total)
        return error_set(profile_why_partial(side->profile) ? ECUT_EARLY : EINVAL,
                         "%s has no samples%s to compare", path,
                         side->profile->samples.count ? " in this view" : "");
    return warn_of_problems(side);
}

/* A recording's clock is in microseconds, and that of perf script text in nanoseconds. */
static void match_time_units(struct view *view, const struct view *other)
{
    if (view->unit != UNIT_MICROSECONDS || other->unit != UNIT_NANOSECONDS ||
        view->total > UINT64_MAX / NS_PER_US)
        return;
    view->unit = UNIT_NANOSECONDS;
    view_scale(view, NS_PER_US);
}

static int check_comparable(const struct side *before, const struct side *after, bool force)
{
    const struct view *a = &before->view, *b = &after->view;
    if (a->unit != b->unit)
        return error_remedy(
            error_set(EINVAL, "cannot compare different units: %s is in '%s' and %s in '%s'",
                      before->path, unit_name(a->unit), after->path, unit_name(b->unit)),
            a->unit == UNIT_UNKNOWN || b->unit == UNIT_UNKNOWN
                ? "one of them names no unit: export the other as folded stacks, which name none "
                  "either"
                : "record both with the same event, or compare shares with --weight-by samples "
                  "--normalize --force");
    bool is_time = a->unit == UNIT_MICROSECONDS || a->unit == UNIT_NANOSECONDS;
    if (!is_time && a->unit != UNIT_UNKNOWN && !force && strcmp(a->event, b->event) != 0)
        return error_remedy(
            error_set(EINVAL, "cannot compare different events: %s has '%s' and %s has '%s'",
                      before->path, a->event, after->path, b->event),
            "choose one with --show-event, or add --force if they are the same thing");
    bool blind_before = fact_text(before->profile, FACT_KERNEL_UNSEEN, NULL);
    bool blind_after = fact_text(after->profile, FACT_KERNEL_UNSEEN, NULL);
    if (blind_before != blind_after)
        say("only %s was recorded without the kernel, so time in the kernel will look like a "
            "change",
            blind_before ? before->path : after->path);
    return 0;
}

static int write_svg(FILE *out, const struct diff_document *document)
{
    return svg_write_difference(out, document->diff, document->before_path, document->after_path,
                                document->export);
}

static diff_writer *chosen_writer(const struct diff_settings *settings)
{
    return settings->json       ? diff_write_json
           : settings->markdown ? diff_write_markdown
                                : diff_write_table;
}

/* By the name's ending; for any other name, what --json or --markdown asks for. */
static diff_writer *writer_for(const struct diff_settings *settings, const char *path)
{
    static const struct {
        const char *ending;
        diff_writer *write;
    } writers[] = {{".svg", write_svg},
                   {".json", diff_write_json},
                   {".md", diff_write_markdown},
                   {".txt", diff_write_table}};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(writers); i++)
        if (strcasecmp(ending, writers[i].ending) == 0)
            return writers[i].write;
    return strcmp(path, "-") == 0 || settings->json || settings->markdown ? chosen_writer(settings)
                                                                          : NULL;
}

static int check_outputs(const struct diff_settings *settings)
{
    if (settings->json && settings->markdown)
        return error_set(EUSAGE, "--json and --markdown cannot be combined");
    vec_each(path, &settings->outputs) {
        if (!writer_for(settings, *path))
            return error_set(
                EUSAGE, "a diff is written as .svg, .json, .md or .txt, and '%s' is none", *path);
        TRY(output_spares_inputs(*path, &settings->inputs));
        TRY(output_check(*path));
    }
    return 0;
}

/* Standard output is used without -o, and for a --json or --markdown that no file took. */
static int write_outputs(const struct diff_settings *settings, const struct diff_document *document)
{
    bool owes_stdout = !settings->outputs.count || settings->json || settings->markdown;
    vec_each(path, &settings->outputs) {
        diff_writer *write = writer_for(settings, *path);
        CLEANUP(output_deinit) struct output output = {0};
        TRY(output_open(*path, &output));
        TRY(write(output.file, document));
        TRY(output_commit(&output));
        owes_stdout &= write != chosen_writer(settings);
    }
    return owes_stdout ? chosen_writer(settings)(stdout, document) : 0;
}

/* Says what each gate that did not pass found, and returns the exit status. */
static int report_gates(const struct share_gates *gates)
{
    enum gate_outcome worst = OUTCOME_PASS;
    vec_each(gate, gates) {
        worst = MAX(worst, gate->outcome);
        if (gate->has_partial_input) {
            say("cannot judge '%s': an input is partial, so its shares may not be the run's",
                gate->text);
            say("compare two whole profiles");
        } else if (!gate->is_found) {
            say("cannot judge '%s': the profiles have no single function named '%s'", gate->text,
                gate->function);
            say("'ptk diff --limit 0' lists the names");
        } else if (gate->outcome == OUTCOME_UNJUDGED) {
            say("cannot judge '%s': the share went from %.1f%% to %.1f%%, which is within sampling "
                "noise of the limit",
                gate->text, gate->before * 100, gate->after * 100);
            say("record for longer or with a higher -F, or widen the limit");
        } else if (gate->outcome == OUTCOME_FAIL) {
            say("'%s' holds: the share went from %.1f%% to %.1f%%", gate->text, gate->before * 100,
                gate->after * 100);
        }
    }
    return worst == OUTCOME_FAIL       ? EXIT_GATE_FAILED
           : worst == OUTCOME_UNJUDGED ? EXIT_GATE_UNJUDGED
                                       : 0;
}

static int load_sides(const struct diff_settings *settings, struct side *before, struct side *after)
{
    bool needs_times = view_needs_times(&settings->export.view);
    TRY(input_load(before->path, &settings->debug, needs_times, &before->profile));
    TRY(input_load(after->path, &settings->debug, needs_times, &after->profile));
    TRY(input_match_scales(before->profile, after->profile));
    struct view_options options = settings->export.view;
    options.for_sums = true;
    vec_each(path, &settings->outputs)
        options.for_sums &= writer_for(settings, *path) != write_svg;
    TRY(side_view(before, options));
    return side_view(after, options);
}

static int run_diff(void *data, char **operands)
{
    struct diff_settings *settings = data;
    for (; *operands; operands++)
        TRY(vec_push(&settings->inputs, *operands));
    if (settings->inputs.count != 2)
        return error_set(EUSAGE, "diff needs two profiles, BEFORE and AFTER");
    const char **paths = settings->inputs.items;
    if (strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
        return error_set(EUSAGE, "only one of the profiles can come from standard input");
    CLEANUP(share_gates_deinit) struct share_gates gates = {0};
    vec_each(condition, &settings->conditions)
        if (share_gates_add(&gates, *condition) < 0)
            return -EUSAGE;
    TRY(check_outputs(settings));

    CLEANUP(side_deinit) struct side before = {.path = paths[0]};
    CLEANUP(side_deinit) struct side after = {.path = paths[1]};
    int code = load_sides(settings, &before, &after);
    if (code == -ECUT_EARLY && gates.count) {
        say_error();
        say("cannot judge the conditions: an input is partial; compare two whole profiles");
        return EXIT_GATE_UNJUDGED;
    }
    TRY(code);
    match_time_units(&before.view, &after.view);
    match_time_units(&after.view, &before.view);
    TRY(check_comparable(&before, &after, settings->force));

    struct diff_options options = {settings->normalise,
                                   {settings->tolerance / 100, settings->drift / 100}};
    CLEANUP(diff_deinit) struct diff diff;
    TRY(diff_init(&diff, &before.view, &after.view, &options));
    diff_sort(&diff, settings->order);
    share_gates_judge(&gates, &diff);
    struct diff_document document = {&diff,  paths[0],        paths[1],
                                     &gates, settings->limit, &settings->export};
    TRY(write_outputs(settings, &document));
    fflush(stdout);
    return report_gates(&gates);
}

static int option_order(const char *text, void *field)
{
    static const char *const names[] = {
        [ORDER_BOTH] = "both", [ORDER_SELF] = "self", [ORDER_TOTAL] = "total"};
    *(enum diff_order *)field = TRY(option_choose(text, names, COUNT_OF(names)));
    return 0;
}

#define FIELD(name) offsetof(struct diff_settings, name)

static const struct option_spec output_options[] = {
    {'i', "input", "FILE", "BEFORE, and then AFTER, in place of the operands", option_list,
     FIELD(inputs)},
    {'o', "output", "FILE",
     "write a differential flame graph (.svg), .json, .md or .txt; repeatable", option_list,
     FIELD(outputs)},
    {0, "json", NULL, "print JSON, with every function unless --limit is given", option_flag,
     FIELD(json)},
    {0, "markdown", NULL, "print Markdown, as for a pull request", option_flag, FIELD(markdown)},
    {'s', "sort", "CHANGE", "order by the change in self, total or both (default)", option_order,
     FIELD(order)},
    {0, "limit", "ROWS", "show this many functions; 0 shows all", option_number, FIELD(limit)},
    {0},
};

static const struct option_spec comparison_options[] = {
    {'n', "normalize", NULL,
     "compare shares, for runs of different length or on different machines", option_flag,
     FIELD(normalise)},
    {0, "normalise", NULL, "the same", option_flag, FIELD(normalise)},
    {0, "tolerance", "PERCENT",
     "how far a function may move against the rest between like runs (default: 20)", option_percent,
     FIELD(tolerance)},
    {0, "drift", "PERCENT", "how far the speed of like runs may differ (default: 50)",
     option_percent, FIELD(drift)},
    {'f', "force", NULL, "compare events that have different names", option_flag, FIELD(force)},
    {0, "fail-if", "CONDITION",
     "exit with 121 if it holds, and 122 if it cannot be judged; repeatable", option_list,
     FIELD(conditions)},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .usage = "[OPTIONS] BEFORE AFTER",
    .summary = "Show what got slower or faster between two profiles",
    .details =
        "A condition is on a function's share of the profile, callees included unless 'self:' "
        "leads:\n"
        "  --fail-if 'parse > 0.25'        it has more than a quarter of AFTER\n"
        "  --fail-if 'parse > +10%'        its share grew by more than a tenth\n"
        "  --fail-if 'self:parse > +5pp'   its own share grew by more than 5 percentage points\n",
    .groups =
        (const struct option_group[]){{"Output", output_options, 0},
                                      {"Comparison", comparison_options, 0},
                                      {"Names in perf.data", debug_option_specs, FIELD(debug)},
                                      {"View", view_option_specs, FIELD(export.view)},
                                      {"Flame graph", flame_option_specs, FIELD(export.flame)},
                                      {0}},
    .settings_size = sizeof(struct diff_settings),
    .defaults =
        &(const struct diff_settings){
            .limit = DIFF_DEFAULT_LIMIT, .tolerance = 20, .drift = 50, .export = EXPORT_DEFAULTS},
    .run = run_diff,
};
