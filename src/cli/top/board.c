#include "cli/top/board.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "model/facts.h"

#define WORDS(...) arena_printf(&board->texts, __VA_ARGS__)

struct view_options board_view_options(const struct board_options *options)
{
    struct view_options view = options->view;
    view.thread = options->filter.thread[0] ? options->filter.thread : NULL;
    return view;
}

/* Every wait ends in the scheduler, so ranking waits by their leaf function would be useless. Their
 * weight is moved to the innermost function outside the kernel, if there is one. */
static int charge_waits_to_callers(struct view *view)
{
    struct label_tree *tree = &view->tree;
    AUTO_FREE uint32_t *payers = calloc(label_tree_size(tree), sizeof(*payers));
    if (!payers)
        return error_no_memory();
    for (uint32_t i = 0; i < label_tree_size(tree); i++) {
        uint32_t parent = label_tree_parent(tree, i);
        enum label_kind kind = view_node_label(view, i)->kind;
        bool is_user = kind != LABEL_KERNEL && kind != LABEL_WAIT && kind != LABEL_THREAD &&
                       kind != LABEL_MARKER;
        payers[i] = is_user ? i : payers[parent];
        uint32_t payer = payers[i] ? payers[i] : kind == LABEL_WAIT ? parent : i;
        if (label_tree_end(tree, i) >= 0)
            TRY(label_tree_add_cost(tree, payer, label_tree_self(tree, i)));
    }
    return label_tree_finish(tree);
}

static const char *module_name(const struct board *board, uint32_t module)
{
    const char *name = profile_module_name(board->view.profile, module);
    return name[0] ? name : "[unknown]";
}

const char *board_row_name(struct board *board, const struct breakdown_row *row)
{
    const struct place *place = &row->place;
    const char *thread = profile_text(board->view.profile, place->thread_name), *name;
    if (place->function)
        name = row->is_inlined ? WORDS("%s (inlined)", place->function) : place->function;
    else if (board->breakdown.keys & BY_MODULE)
        name = module_name(board, place->module);
    else
        name = thread;
    return name ? name : place->function;
}

static int choose_rows(struct board *board, const struct board_options *options)
{
    const struct board_filter *filter = &options->filter;
    TRY(breakdown_rank(&board->breakdown, options->by_total, &board->rows));
    CLEANUP(pattern_deinit) struct pattern pattern;
    pattern_init(&pattern, filter->search[0] ? filter->search : NULL, &board->view.names);
    size_t kept = 0;
    vec_each(row, &board->rows)
        if ((*row)->total.weight &&
            (!filter->has_module || (*row)->place.module == filter->module) &&
            pattern_matches(&pattern, board_row_name(board, *row)))
            board->rows.items[kept++] = *row;
    board->rows.count = kept;
    return 0;
}

static const char *describe_split(struct board *board)
{
    static const struct {
        enum thread_state state;
        const char *name;
    } parts[] = {{STATE_RUNNING, "on CPU"},
                 {STATE_RUNQUEUE, "run queue"},
                 {STATE_WAIT_DISK, "disk"},
                 {STATE_WAIT_OTHER, "sleep or lock"},
                 {STATE_WAIT_UNKNOWN, "unknown"}};
    const struct window *window = board->window;
    if (!fact_text(window->profile, FACT_WAIT_METHOD, NULL))
        return "Waits are not recorded";
    if (window->span < 1)
        return "Threads: not measured yet";
    const char *text = "Threads:";
    for (size_t i = 0; i < COUNT_OF(parts) && text; i++) {
        double threads = window->in_state[parts[i].state] / window->span;
        if (parts[i].state != STATE_WAIT_UNKNOWN || threads >= 0.005)
            text = WORDS("%s%s %.*f %s", text, i ? "," : "", threads < 10 ? 2 : 0, threads,
                         parts[i].name);
    }
    return text;
}

/* When sampling at a frequency, a sample's weight is only the kernel's estimate of how many events
 * it stands for. */
static bool is_estimated(const struct view *view)
{
    vec_each(event, &view->profile->events)
        if (event->frequency && view->unit == UNIT_COUNT &&
            strcmp(profile_text(view->profile, event->name), view->event) == 0)
            return true;
    return false;
}

static int describe(struct board *board)
{
    const struct window *window = board->window;
    const struct run_totals *totals = &window->totals;
    const char *target = fact_text(window->profile, FACT_TARGET, NULL);
    const char *memory = window->half_life
                             ? WORDS("half-life %s", format_duration(window->half_life).text)
                             : "latest interval only";
    if (!memory)
        return -ENOMEM;
    board->title = WORDS("%s: %s%s, %s", target ? target : "",
                         board->view.kind == VIEW_WAIT ? "waits" : board->view.event,
                         is_estimated(&board->view) ? " (rough estimates)" : "", memory);
    const char *method = fact_text(window->profile, FACT_CALL_GRAPH, NULL);
    bool walks = method && strcmp(method, "none") != 0;
    board->counts = WORDS("In %s: %s sample%s, %s lost, %s%s",
                          format_duration(totals->elapsed).text, format_count(totals->samples).text,
                          totals->samples == 1 ? "" : "s", format_count(totals->lost).text,
                          walks ? format_count(totals->truncated).text : "no stacks",
                          walks ? " truncated" : "");
    if (board->counts && window->handover.names_to_come)
        board->counts = WORDS("%s; still naming %s address%s", board->counts,
                              format_count(window->handover.names_to_come).text,
                              window->handover.names_to_come == 1 ? "" : "es");
    board->split = describe_split(board);
    return board->title && board->counts && board->split ? 0 : -ENOMEM;
}

static bool is_kind(const struct problem *problem, const char *kind)
{
    return strcmp(problem->kind, kind) == 0;
}

/* The health checks describe the window as if it were a whole run. This drops or rewords the
 * problems for which that is wrong. */
static int reword_problems(struct board *board)
{
    const struct window *window = board->window;
    struct health *health = &board->health;
    size_t kept = 0;
    vec_each(problem, &health->problems) {
        /* A module whose symbols are still being read would look like one that has none. */
        if (is_kind(problem, "unnamed") && window->handover.names_to_come)
            continue;
        if (is_kind(problem, "few_samples") && !health->samples && window->totals.samples)
            continue;
        if (is_kind(problem, "lost") || is_kind(problem, "truncated"))
            problem->message = WORDS("recently, %s", problem->message);
        if (!problem->message)
            return -ENOMEM;
        health->problems.items[kept++] = *problem;
    }
    health->problems.count = kept;
    return 0;
}

int board_init(struct board *board, const struct window *window,
               const struct board_options *options)
{
    *board = (struct board){.window = window, .by_total = options->by_total};
    struct view_options view = board_view_options(options);
    view.with_entries = breakdown_needs_entries(options->keys);
    TRY(view_init(&board->view, window->profile, &view));
    if (view.kind == VIEW_WAIT)
        TRY(charge_waits_to_callers(&board->view));
    TRY(breakdown_init(&board->breakdown, &board->view, options->keys));
    TRY(choose_rows(board, options));
    TRY(health_init(&board->health, window->profile));
    TRY(reword_problems(board));
    return describe(board);
}

void board_deinit(struct board *board)
{
    vec_deinit(&board->rows);
    breakdown_deinit(&board->breakdown);
    view_deinit(&board->view);
    health_deinit(&board->health);
    arena_deinit(&board->texts);
    *board = (struct board){0};
}

static struct short_text format_rate(const struct board *board, uint64_t weight)
{
    double rate = (double)weight / WINDOW_SCALE * NS_PER_S / MAX(board->window->span, 1);
    if (board->view.unit == UNIT_MICROSECONDS || rate >= 100)
        return format_weight(board->view.unit, (uint64_t)(rate + 0.5));
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%.2f", rate);
    return text;
}

static void add_share(struct table *table, uint64_t part, uint64_t whole, bool is_sorted_by)
{
    enum style style = !is_sorted_by        ? STYLE_PLAIN
                       : part >= whole / 5  ? STYLE_BAD
                       : part >= whole / 20 ? STYLE_WARNING
                                            : STYLE_PLAIN;
    table_add_cell(table, style, "%6s", format_share(part, whole).text);
}

void board_tabulate(struct board *board, size_t first, size_t count, struct table *table)
{
    unsigned keys = board->breakdown.keys;
    bool has_total = keys & BY_MODULE;
    table_add_column(table, "Self", COLUMN_NUMBER);
    if (has_total)
        table_add_column(table, "Total", COLUMN_NUMBER);
    table_add_column(table, "Self/s", COLUMN_NUMBER);
    if (keys & BY_THREAD) {
        table_add_column(table, "PID", COLUMN_NUMBER);
        table_add_column(table, "TID", COLUMN_NUMBER);
    }
    if (keys & BY_MODULE)
        table_add_column(table, "Module", COLUMN_NAME);
    if (keys != BY_MODULE)
        table_add_column(table, keys & BY_FUNCTION ? "Function" : "Thread", COLUMN_NAME);
    for (size_t i = first; i < board->rows.count && i - first < count; i++) {
        const struct breakdown_row *row = board->rows.items[i];
        add_share(table, row->self.weight, board->view.total, !has_total || !board->by_total);
        if (has_total)
            add_share(table, row->total.weight, board->view.total, board->by_total);
        table_add_cell(table, STYLE_PLAIN, "%8s",
                       row->self.weight ? format_rate(board, row->self.weight).text : "");
        if (keys & BY_THREAD) {
            table_add_cell(table, STYLE_PLAIN, "%" PRIu32, row->place.pid);
            table_add_cell(table, STYLE_PLAIN, "%" PRIu32, row->place.tid);
        }
        if (keys == BY_SYMBOL)
            table_add_cell(table, STYLE_PLAIN, "%s",
                           profile_module_name(board->view.profile, row->place.module));
        table_add_cell(table, STYLE_PLAIN, "%s", board_row_name(board, row));
    }
}
