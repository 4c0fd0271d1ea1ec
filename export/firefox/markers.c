#include "export/firefox/markers.h"

#include "export/firefox/columns.h"
#include "export/firefox/meta.h"
#include "export/viewer/about.h"

#define PHASE_INTERVAL "1"

enum {
    MOST_HOLDERS = 200
};

/* One wait, or a row of many short ones. */
struct marker_row {
    double name, category, start, end;
    const struct view_entry *last;
};

static bool has_waits(const struct profile *profile)
{
    vec_each(event, &profile->events)
        if (event->role == EVENT_WAIT)
            return true;
    return false;
}

static int find_holders(struct firefox_waits *waits, const struct view_options *options)
{
    CLEANUP(run_history_deinit) struct run_history history = {.profile = waits->view.profile};
    TRY(stalls_find(&history, options, MOST_HOLDERS, &waits->stalls));
    vec_each(stall, &waits->stalls)
        if (stall->facts.has_waker)
            TRY(map_put(&waits->stall_index, stall->sample, 0, stall - waits->stalls.items));
    return 0;
}

int firefox_waits_init(struct firefox_waits *waits, const struct profile *profile,
                       const struct view_options *options)
{
    if (profile->untimed || !has_waits(profile))
        return 0;
    struct view_options ours = {.kind = VIEW_WAIT,
                                .thread = options->thread,
                                .focus = options->focus,
                                .time = options->time,
                                .with_entries = true,
                                .wait_causes = true};
    waits->time = options->time;
    TRY(view_init(&waits->view, profile, &ours));
    TRY(pieces_list(&waits->view, &(struct piece_options){.time = options->time}, &waits->pieces));
    TRY(wait_causes_init(&waits->causes, profile));
    return schedule_is_possible(profile) ? find_holders(waits, &ours) : 0;
}

void firefox_waits_deinit(struct firefox_waits *waits)
{
    view_deinit(&waits->view);
    vec_deinit(&waits->pieces);
    wait_causes_deinit(&waits->causes);
    stalls_deinit(&waits->stalls);
    map_deinit(&waits->stall_index);
}

json_t *firefox_marker_schema(void)
{
    /* The format keeps the key "cause" for a marker's stack. */
    static const char *const fields[][3] = {
        {"waitCause", "Cause", "string"},    {"waker", "Woken by", "string"},
        {"wakerTid", "Waker's id", "tid"},   {"method", "Waker was", "string"},
        {"holder", "Held up by", "string"},  {"holderPath", "Which was in", "string"},
        {"waits", "Short waits", "integer"}, {"waited", "Their total", "duration"},
    };
    CLEANUP(cleanup_json) json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (about_append(list,
                         json_pack("{ss ss ss sb}", "key", fields[i][0], "label", fields[i][1],
                                   "format", fields[i][2], "searchable", true)) < 0)
            return NULL;
    return json_pack("[{ss s[sss] ss ss sO}]", "name", "Wait", "display", "marker-chart",
                     "marker-table", "timeline-overview", "chartLabel", "{marker.data.waker}",
                     "tableLabel", "{marker.data.waker}", "fields", list);
}

static json_t *thread_json(const struct profile *profile, uint32_t row)
{
    const struct profile_thread *thread = &profile->threads.items[row];
    char text[512];
    snprintf(text, sizeof(text), "%.400s (%u)", profile_text(profile, thread->name), thread->tid);
    return text_json(text);
}

static int add_waker(json_t *data, const struct firefox_waits *waits, uint32_t sample)
{
    const struct profile *profile = waits->view.profile;
    const struct wait_facts *facts = &waits->causes.of.items[sample];
    TRY(about_set(data, "waker", thread_json(profile, facts->waker)));
    TRY(about_set(data, "wakerTid", json_integer(profile->threads.items[facts->waker].tid)));
    TRY(about_set(data, "method", json_string(facts->is_traced ? "traced" : "inferred")));
    int index = map_get(&waits->stall_index, sample, 0);
    if (index < 0)
        return 0;
    const struct stall *stall = &waits->stalls.items[index];
    struct short_path path;
    hot_path_shorten(&stall->holder_path, &path);
    TRY(about_set(data, "holder", thread_json(profile, stall->holder)));
    return path.depth ? about_set(data, "holderPath", text_json(path.text)) : 0;
}

static int write_data(FILE *out, const char *before, const struct firefox_waits *waits,
                      const struct marker_row *row, struct firefox_stacks *stacks)
{
    const struct view_entry *entry = row->last;
    const struct profile_sample *wait = view_sample(&waits->view, entry);
    const struct wait_facts *facts = &waits->causes.of.items[entry->sample];
    int stack = TRY(firefox_stacks_place(stacks, &waits->view, entry));
    CLEANUP(cleanup_json)
    json_t *data = json_pack("{ss ss s{si}}", "type", "Wait", "waitCause",
                             wait_cause_name(facts->cause), "cause", "stack", stack);
    /* The waker of a row of many waits is that of only one of them. */
    if (wait->span) {
        TRY(about_set(data, "waits", json_integer(wait->pooled)));
        TRY(about_set(data, "waited", json_real((double)entry->weight / 1e3)));
    } else if (facts->has_waker) {
        TRY(add_waker(data, waits, entry->sample));
    }
    return value_write(out, before, TAKE(data), 0);
}

static int make_row(const struct firefox_waits *waits, const struct piece *piece,
                    struct firefox_shared *shared, struct marker_row *row)
{
    const struct profile_sample *wait = view_sample(&waits->view, piece->entry);
    enum tone tone = tone_of_label(view_node_label(&waits->view, piece->entry->node));
    uint64_t end =
        wait->span ? wait->time + (uint64_t)wait->span * NS_PER_US : sample_wait_end(wait);
    end = MAX(MIN(end, waits->time.to ?: UINT64_MAX), piece->time);
    char name[64];
    snprintf(name, sizeof(name), "%s: %s", wait->span ? "Short waits" : "Wait",
             tone_wait_name(tone));
    *row = (struct marker_row){TRY(firefox_string(shared, name)), firefox_category_of_wait(tone),
                               milliseconds(piece->time), milliseconds(end), piece->entry};
    return 0;
}

int firefox_write_markers(FILE *out, const struct firefox_waits *waits, const struct pieces *own,
                          struct firefox_stacks *stacks)
{
    static const struct column columns[] = {
        {"name", CELL(marker_row, name)},       {"category", CELL(marker_row, category)},
        {"startTime", CELL(marker_row, start)}, {"endTime", CELL(marker_row, end)},
        {"phase", .constant = PHASE_INTERVAL},  {0},
    };
    const struct view *view = &waits->view;
    AUTO_VEC VEC(struct marker_row) rows = {0};
    vec_each(piece, own) {
        if (!piece->is_first)
            continue;
        struct marker_row row;
        TRY(make_row(waits, piece, stacks->shared, &row));
        if (rows.count && wait_is_continued(view->profile, view_sample(view, vec_last(&rows)->last),
                                            view_sample(view, piece->entry)))
            row.start = rows.items[--rows.count].start;
        TRY(vec_push(&rows, row));
    }
    columns_open(out, "markers", columns, rows.items, rows.count, sizeof(*rows.items));
    fputs(",\"data\":[", out);
    vec_each(row, &rows)
        TRY(write_data(out, row == rows.items ? "" : ",\n", waits, row, stacks));
    fputs("]}", out);
    return 0;
}
