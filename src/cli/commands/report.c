#include <string.h>

#include "cli/inputs.h"
#include "cli/messages.h"
#include "cli/options/view_options.h"
#include "cli/report/json.h"
#include "cli/report/overview.h"
#include "cli/report/report_options.h"
#include "cli/report/rows.h"
#include "cli/report/stalls.h"
#include "cli/report/tree.h"
#include "cli/text/calls_text.h"
#include "cli/text/slice_text.h"
#include "cli/text/summary.h"
#include "cli/text/system_stats_text.h"
#include "cli/text/verdict_text.h"
#include "cli/text/waits_text.h"
#include "model/view/function_names.h"

#define DEFAULT_TREE_PERCENT 0.5
#define NO_LIMIT_GIVEN UINT64_MAX

enum {
    DEFAULT_ROWS = 20,
    DEFAULT_WAITS = 10,
    FUNCTION_KEYS = BY_FUNCTION | BY_MODULE,
};

struct report_settings {
    const char *input;
    struct debug_settings debug;
    bool json, waits, with_samples, by_total, ignored;
    unsigned keys;
    bool has_own_keys; /* --sort asks for something other than functions */
    struct text_list modules;
    uint64_t limit;
    double percent_limit; /* negative if none was given */
    struct call_graph_choice graph;
    const char *callers, *callees;
    struct view_options view;
};

struct report {
    const struct report_settings *settings;
    struct view view;
    bool *modules; /* those that --dsos names, or NULL */
    struct breakdown functions;
    struct breakdown by_keys; /* only if the keys are not FUNCTION_KEYS */
    struct call_tree tree;
};

static void report_deinit(struct report *report)
{
    vec_deinit(&report->tree);
    breakdown_deinit(&report->by_keys);
    breakdown_deinit(&report->functions);
    free(report->modules);
    view_deinit(&report->view);
}

static int choose_module(struct report *report, const char *name)
{
    const struct profile *profile = report->view.profile;
    bool found = false;
    for (uint32_t i = 1; i < profile->modules.count; i++)
        if (strcmp(profile_module_name(profile, i), name) == 0 ||
            strcmp(profile_module_path(profile, i), name) == 0)
            found = report->modules[i] = true;
    if (!found)
        return error_remedy(error_set(ENOENT, "the profile has no module '%s'", name),
                            "'ptk report --sort module' lists them");
    return 0;
}

static int choose_modules(struct report *report)
{
    if (!report->settings->modules.count)
        return 0;
    report->modules = calloc(report->view.profile->modules.count, sizeof(bool));
    if (!report->modules)
        return error_no_memory();
    vec_each(list, &report->settings->modules) {
        AUTO_FREE char *copy = strdup(*list);
        if (!copy)
            return error_no_memory();
        for (char *rest = copy, *name; (name = strsep(&rest, ","));)
            TRY(choose_module(report, name + strspn(name, " ")));
    }
    return 0;
}

static int build_tree(struct report *report)
{
    const struct report_settings *settings = report->settings;
    const struct breakdown *functions = &report->functions;
    struct call_tree_options options = {.upwards = settings->graph.upwards};
    uint64_t whole = report->view.total;
    AUTO_VEC VEC(bool) roots = {0};
    const char *typed = settings->callers ? settings->callers : settings->callees;
    if (typed) {
        const char *name;
        TRY(function_name_find(functions, typed, &name));
        whole = 0;
        vec_each(row, &functions->rows) {
            TRY(vec_push(&roots, row->place.function == name));
            if (row->place.function == name)
                whole = MAX(whole, row->total.weight);
        }
        options.roots = roots.items;
    }
    double percent = settings->graph.threshold >= 0 ? settings->graph.threshold
                     : settings->percent_limit >= 0 ? settings->percent_limit
                                                    : DEFAULT_TREE_PERCENT;
    options.least_weight = (double)whole * percent / 100;
    return call_tree_build(functions, &options, &report->tree);
}

static int report_init(struct report *report, const struct report_settings *settings,
                       const struct profile *profile)
{
    *report = (struct report){.settings = settings};
    TRY(view_init(&report->view, profile, &settings->view));
    TRY(choose_modules(report));
    TRY(breakdown_init_within(&report->functions, &report->view, FUNCTION_KEYS, report->modules));
    if (settings->keys != FUNCTION_KEYS)
        TRY(breakdown_init_within(&report->by_keys, &report->view, settings->keys,
                                  report->modules));
    return settings->graph.wanted ? build_tree(report) : 0;
}

/* Returns how many rows the limits left out. */
static int choose_rows(const struct report_settings *settings, const struct breakdown *breakdown,
                       struct row_list *rows)
{
    TRY(breakdown_rank(breakdown, settings->by_total, rows));
    uint64_t limit = settings->limit;
    if (limit == NO_LIMIT_GIVEN)
        limit = settings->json || settings->percent_limit >= 0 ? 0 : DEFAULT_ROWS;
    double least = (double)breakdown->view->total * settings->percent_limit / 100;
    size_t kept = 0, all = rows->count;
    vec_each(row, rows)
        if ((double)(settings->by_total ? (*row)->total : (*row)->self).weight >= least)
            kept++;
    rows->count = limit ? MIN(kept, limit) : kept;
    return (int)(all - rows->count);
}

static json_t *rows_json(const struct report_settings *settings, const struct breakdown *breakdown)
{
    AUTO_VEC struct row_list rows = {0};
    if (choose_rows(settings, breakdown, &rows) < 0)
        return NULL;
    json_t *list = json_array();
    vec_each(row, &rows)
        json_push(&list, row_json(breakdown, *row));
    return list;
}

/* --limit is for the waits only if they were asked for. */
static size_t count_waits_wanted(const struct report_settings *settings)
{
    if (!settings->waits || settings->limit == NO_LIMIT_GIVEN)
        return settings->json ? DEFAULT_ROWS : DEFAULT_WAITS;
    return settings->limit ?: SIZE_MAX;
}

static int print_json(const struct report *report)
{
    const struct report_settings *settings = report->settings;
    CLEANUP(cleanup_json) json_t *document = overview_json(&report->view);
    if (!document)
        return error_no_memory();
    CLEANUP(run_history_deinit) struct run_history history = {.profile = report->view.profile};
    TRY(verdict_add_json(document, &history));
    TRY(time_split_add_json(document, report->view.profile));
    TRY(stalls_add_json(document, &history, &settings->view, count_waits_wanted(settings)));
    TRY(calls_add_json(document, report->view.profile));
    TRY(system_stats_add_json(document, report->view.profile));
    json_put(&document, "functions", rows_json(settings, &report->functions));
    if (settings->keys != FUNCTION_KEYS)
        json_put(&document, "rows", rows_json(settings, &report->by_keys));
    if (settings->graph.wanted)
        json_put(&document, "tree",
                 tree_json(&report->functions, &report->tree, settings->graph.upwards));
    return json_print(stdout, TAKE(document));
}

static int print_table(const struct report *report, const struct screen *screen)
{
    const struct report_settings *settings = report->settings;
    const struct breakdown *breakdown =
        settings->keys == FUNCTION_KEYS ? &report->functions : &report->by_keys;
    AUTO_VEC struct row_list rows = {0};
    int left_out = TRY(choose_rows(settings, breakdown, &rows));
    TRY(rows_print(screen, breakdown, &rows, settings->with_samples));
    if (left_out)
        printf("  ... and %s more%s\n", format_count(left_out).text,
               settings->percent_limit >= 0 ? "" : " (--limit 0 shows all)");
    return 0;
}

static bool is_filtered(const struct view_options *view)
{
    return view->thread || view->focus || view->time.from || view->time.to;
}

/* The verdict and the system's statistics describe the whole run, so they are left out when the
 * report shows only a part of it. */
static bool is_overview(const struct report_settings *settings)
{
    return !settings->graph.wanted && !settings->has_own_keys && !settings->modules.count &&
           !is_filtered(&settings->view);
}

static int print_text(const struct report *report, const char *path)
{
    const struct report_settings *settings = report->settings;
    struct screen screen = screen_for(stdout);
    const struct profile *profile = report->view.profile;
    if (settings->waits) {
        TRY(slice_print(&screen, profile));
        TRY(stalls_print(&screen, profile, &settings->view, count_waits_wanted(settings)));
        return summary_print_warnings(stdout, profile);
    }
    if (is_overview(settings))
        TRY(verdict_print(&screen, profile, strcmp(path, "-") == 0 ? NULL : path));
    TRY(summary_print_run(&screen, &report->view));
    if (!settings->graph.wanted || settings->has_own_keys)
        TRY(print_table(report, &screen));
    struct tree_style style = {settings->graph.upwards, settings->graph.relative,
                               settings->with_samples};
    TRY(tree_print(&screen, &report->functions, &report->tree, style));
    TRY(summary_print_health(&screen, profile));
    if (!is_overview(settings))
        return 0;
    TRY(calls_print(stdout, profile));
    TRY(time_split_print(&screen, profile, true));
    return system_stats_print(stdout, profile);
}

/* perf accepts `-g graph,0.5,caller`. Our -g takes no value, so such a list arrives as an operand
 * and is removed from the operands here. */
static void take_call_graph_operand(struct report_settings *settings, char **operands)
{
    for (char **operand = operands; *operand; operand++) {
        if (access(*operand, F_OK) == 0 || option_call_graph(*operand, &settings->graph) < 0)
            continue;
        for (; *operand; operand++)
            operand[0] = operand[1];
        return;
    }
}

static int run_report(void *data, char **operands)
{
    struct report_settings *settings = data;
    if (settings->graph.wanted)
        take_call_graph_operand(settings, operands);
    if (settings->callers && settings->callees)
        return error_set(EUSAGE, "--callers and --callees cannot be combined");
    if (settings->callers || settings->callees) {
        settings->graph.wanted = true;
        settings->graph.upwards = settings->callers;
    }
    if (!settings->keys)
        settings->keys = FUNCTION_KEYS;
    settings->has_own_keys = settings->keys != FUNCTION_KEYS;
    settings->keys = breakdown_table_keys(settings->view.kind, settings->keys);
    settings->view.with_entries = breakdown_needs_entries(settings->keys);
    settings->view.for_sums = !settings->view.with_entries && !settings->graph.wanted;

    const char *path;
    TRY(input_choose(settings->input, operands, &path));
    CLEANUP(cleanup_profile) struct profile *profile = NULL;
    TRY(input_load(path, &settings->debug, view_needs_times(&settings->view), &profile));
    CLEANUP(report_deinit) struct report report;
    TRY(report_init(&report, settings, profile));
    if (profile->samples.count && !report.view.samples && !report.view.total &&
        is_filtered(&settings->view))
        say("no sample matches the view options");
    return settings->json ? print_json(&report) : print_text(&report, path ? path : "profile.ptk");
}

static int option_clear(UNUSED const char *text, void *field)
{
    *(bool *)field = false;
    return 0;
}

#define FIELD(name) offsetof(struct report_settings, name)

static const struct option_spec general_options[] = {
    {'i', "input", "FILE", "the profile (default: profile.ptk); - is standard input", option_text,
     FIELD(input)},
    {0, "json", NULL, "print JSON, with every row unless a limit is given", option_flag,
     FIELD(json)},
    {0, "waits", NULL, "list the longest single waits, and who held each up", option_flag,
     FIELD(waits)},
    {0, "stdio", NULL, "ignored; accepted for compatibility with perf", option_flag,
     FIELD(ignored)},
    {0},
};

static const struct option_spec table_options[] = {
    {'s', "sort", "KEYS",
     "sum by function (default), module, line, file, thread, comm or process, or by several; "
     "perf's sym, dso, srcline, srcfile, tid and pid work too",
     option_sort_keys, FIELD(keys)},
    {0, "children", NULL, "order by total, callees included", option_flag, FIELD(by_total)},
    {0, "no-children", NULL, "order by self (default)", option_clear, FIELD(by_total)},
    {'n', "show-nr-samples", NULL, "add a column of sample counts", option_flag,
     FIELD(with_samples)},
    {'d', "dsos", "MODULES", "only code in these modules, by file name or path", option_list,
     FIELD(modules)},
    {0, "limit", "ROWS", "at most this many rows (default: 20); 0 shows all", option_number,
     FIELD(limit)},
    {0, "percent-limit", "PERCENT", "leave out rows and branches below this share", option_percent,
     FIELD(percent_limit)},
    {0},
};

static const struct option_spec tree_options[] = {
    {'g', NULL, NULL, "show a call tree; the words of --call-graph may follow", option_flag,
     FIELD(graph.wanted)},
    {0, "call-graph", "WORDS",
     "a call tree from the outermost 'caller' down (default) or from each hot 'callee' up; as a "
     "'graph' with shares of the whole (default) or a 'fractal' with shares of the parent; a "
     "number is the least percentage shown (default: 0.5)",
     option_call_graph, FIELD(graph)},
    {0, "callers", "FUNCTION", "the tree of what calls this function", option_text, FIELD(callers)},
    {0, "callees", "FUNCTION", "the tree of what this function calls", option_text, FIELD(callees)},
    {0},
};

const struct command report_command = {
    .name = "report",
    .usage = "[OPTIONS] [INPUT]",
    .summary = "Show a profile's summary, hottest functions and call trees",
    .details = "Examples:\n"
               "  ptk report --sort module,thread -n\n"
               "  ptk report -g fractal,callee\n"
               "  ptk report --callers malloc\n"
               "  ptk report --waits --thread worker\n",
    .groups =
        (const struct option_group[]){{"Options", general_options, 0},
                                      {"Table", table_options, 0},
                                      {"Call trees", tree_options, 0},
                                      {"Names in perf.data", debug_option_specs, FIELD(debug)},
                                      {"View", view_option_specs, FIELD(view)},
                                      {0}},
    .settings_size = sizeof(struct report_settings),
    .defaults = &(const struct report_settings){.limit = NO_LIMIT_GIVEN,
                                                .percent_limit = -1,
                                                .graph = CALL_GRAPH_DEFAULTS},
    .run = run_report,
};
