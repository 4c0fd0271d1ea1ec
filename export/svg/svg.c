#include "export/svg/svg.h"

#include <string.h>

#include "export/svg/picture.h"
#include "export/svg/shapes.h"
#include "export/viewer/about.h"
#include "export/viewer/assets.h"
#include "export/viewer/data.h"
#include "model/analysis/verdict.h"
#include "model/facts.h"
#include "model/triggers.h"

static int write_document(FILE *out, const struct flame *flame, const struct axis *axis,
                          const struct view *view, json_t *about,
                          const struct flame_options *options)
{
    TRY(about_set(about, "measure", about_measure(view)));
    TRY(about_set(about, "hasAxis", json_boolean(axis->stretches.count)));
    CLEANUP(flame_deinit) struct flame reversed = {0};
    if (options->reverse)
        TRY(shape_reversed(flame, &reversed));
    CLEANUP(picture_deinit) struct picture picture = {0};
    TRY(picture_init(&picture, options->reverse ? &reversed : flame, axis, view->unit, about,
                     options));

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
            "viewBox=\"0 0 %.0f %.0f\">\n<title>",
            picture.width, picture.height, picture.width, picture.height);
    text_write(out, TEXT_XML, json_string_value(json_object_get(about, "title")));
    fprintf(out, "</title>\n<style><![CDATA[\n%s]]></style>\n", viewer_svg_style);
    TRY(picture_write(out, &picture));
    fputs("<metadata>\n", out);
    TRY(data_write_about(out, about));
    /* The script reverses stacks itself, but cannot judge a difference anew. */
    data_write_flame(out, 0, flame->diff ? picture.flame : flame);
    if (axis->stretches.count)
        axis_write_data(out, axis);
    fprintf(out, "</metadata>\n<script><![CDATA[\n\"use strict\";\n{\n%s}\n]]></script>\n</svg>\n",
            viewer_svg_script);
    return 0;
}

static const char *default_title(const struct view *view, const struct flame_options *options)
{
    static const char *const titles[][2] = {
        [VIEW_CPU] = {"Flame graph", "Flame chart"},
        [VIEW_WAIT] = {"Flame graph of waits", "Flame chart of waits"},
        [VIEW_WALL] = {"Flame graph of wall time", "Flame chart of wall time"},
        [VIEW_BLAME] = {"Flame graph of blame", "Flame chart of blame"},
        [VIEW_CRITICAL] = {"Flame graph of the critical path", "Flame chart of the critical path"},
    };
    return titles[view->kind][options->flamechart];
}

/* A graph of CPU time must not pass for the whole story of a run that mostly waited. */
static int add_unseen_waits(json_t *about, const struct profile *profile)
{
    struct verdict verdict;
    TRY(verdict_init_headline(&verdict, profile));
    if (!verdict.known || verdict.bound == BOUND_CPU || verdict.bound == BOUND_KERNEL)
        return 0;
    return about_add_problem(about, "This graph has CPU time only. ", verdict.headline,
                             "export with --view wall to see the waits too");
}

static int describe_order(json_t *about, const struct view *view)
{
    if (view->profile->untimed)
        return about_add_fact(about, "in the order of the input's lines");
    TRY(about_add_fact(about, view->kind == VIEW_CRITICAL ? "in time order"
                                                          : "each thread in time order"));
    if (view->kind != VIEW_WALL && view->kind != VIEW_CRITICAL)
        TRY(about_add_fact(about, "the axis skips time outside this view"));
    uint64_t pooled = view_count_pooled(view);
    if (!pooled)
        return 0;
    return about_add_fact(about, "%s short waits have no exact times, and are drawn in groups",
                          format_count(pooled).text);
}

static int add_marked_stall(json_t *about, const struct profile *profile)
{
    AUTO_VEC struct marked_stalls stalls = {0};
    TRY(marked_stalls_find(profile, &stalls));
    if (!stalls.count)
        return 0;
    const struct profile_trigger *row = stalls.items[0].longest;
    return about_add_fact(about, "a stall from %.3f s to %.3f s (%s)",
                          (double)row->start / NS_PER_S, (double)row->end / NS_PER_S,
                          profile_text(profile, row->condition));
}

static int describe_view(json_t *about, const struct view *view,
                         const struct export_options *options)
{
    const struct profile *profile = view->profile;
    const char *target = fact_text(profile, FACT_TARGET, NULL);
    if (profile_why_partial(profile))
        TRY(about_add_fact(about, "partial"));
    if (target)
        TRY(about_add_fact(about, "%s", target));
    TRY(about_add_total(about, view, ""));
    uint64_t elapsed;
    if (fact_number(profile, FACT_ELAPSED, NULL, &elapsed))
        TRY(about_add_fact(about, "%s elapsed", format_duration(elapsed).text));
    TRY(add_marked_stall(about, profile));
    TRY(about_add_filters(about, &options->view));
    if (options->flame.flamechart)
        TRY(describe_order(about, view));
    if (view->kind == VIEW_CPU)
        TRY(add_unseen_waits(about, profile));
    else if (wait_kinds_are_estimated(profile))
        TRY(about_add_fact(about, "kinds of wait are estimated"));
    if (view_kind_follows_wakeups(view->kind) && wakers_are_inferred(profile))
        TRY(about_add_fact(about, "wakers are inferred"));
    return about_add_problems(about, profile, "");
}

static int check_chart(const struct profile *profile, const struct flame_options *options)
{
    bool keeps_lines =
        profile->events.count && profile->events.items[0].unit == UNIT_UNKNOWN && !profile->summed;
    if (profile->untimed && !keeps_lines)
        return error_remedy(
            error_set(EINVAL, "--flamechart needs samples in order, and this input has none"),
            "use a recording, 'perf script' text with times, or at most a million "
            "folded lines");
    if (options->reverse)
        return error_remedy(error_set(EINVAL, "--flamechart keeps stacks in time order, so "
                                              "--reverse cannot merge them from the leaf"),
                            "to draw the chart from the top down, use --inverted");
    return 0;
}

static int make_chart(const struct view *view, struct time_range time, struct flame *flame,
                      struct axis *axis)
{
    struct piece_options options = {time, .one_track = view->kind == VIEW_CRITICAL};
    AUTO_VEC struct pieces pieces = {0};
    TRY(pieces_list(view, &options, &pieces));
    TRY(shape_chart(view, &pieces, flame));
    return axis_init(axis, view, &pieces);
}

int svg_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    bool is_chart = options->flame.flamechart;
    if (is_chart)
        TRY(check_chart(profile, &options->flame));
    struct view_options view_options = options->view;
    view_options.with_entries = is_chart;
    view_options.wait_causes = true;
    CLEANUP(view_deinit) struct view view = {0};
    TRY(view_init(&view, profile, &view_options));
    CLEANUP(flame_deinit) struct flame flame = {0};
    CLEANUP(axis_deinit) struct axis axis = {0};
    TRY(is_chart ? make_chart(&view, options->view.time, &flame, &axis)
                 : shape_merged(&view, &flame));

    CLEANUP(cleanup_json) json_t *about = NULL;
    TRY(about_create(&options->flame, default_title(&view, &options->flame), &about));
    TRY(describe_view(about, &view, options));
    return write_document(out, &flame, &axis, &view, about, &options->flame);
}

static int describe_side(json_t *about, const char *side, const char *path, const struct view *view)
{
    const char *target = fact_text(view->profile, FACT_TARGET, NULL);
    CLEANUP(arena_deinit) struct arena arena = {0};
    const char *prefix = arena_printf(
        &arena, "%s%s: %s, %s%s", side, profile_why_partial(view->profile) ? " (partial)" : "",
        strcmp(path, "-") == 0 ? "standard input" : path, target ? target : "", target ? ", " : "");
    return prefix ? about_add_total(about, view, prefix) : -ENOMEM;
}

static int describe_matching(json_t *about, const struct diff *diff, const struct roots *roots)
{
    if (roots->merging != MERGE_NONE)
        TRY(about_add_fact(about, "%s are merged, since their names differ (%s before; %s after)",
                           roots->merging == MERGE_THREADS ? "threads" : "outermost frames",
                           roots->unmatched[SIDE_BEFORE].text, roots->unmatched[SIDE_AFTER].text));
    if (diff->program.before)
        TRY(about_add_fact(about, "%s is compared as %s", diff->program.before,
                           diff->program.after));
    if (diff->scale != 1)
        TRY(about_add_fact(about, "before is scaled by %.3g to the same total", diff->scale));
    return about_add_fact(about, "each stack is as wide as on its heavier side");
}

int svg_write_difference(FILE *out, const struct diff *diff, const char *before_path,
                         const char *after_path, const struct export_options *options)
{
    if (options->flame.flamechart)
        return error_set(EINVAL, "a difference has no time order for --flamechart to show");
    const struct view *before = diff->before, *after = diff->after;
    CLEANUP(roots_deinit) struct roots roots = {0};
    TRY(roots_match(&roots, before, after));
    CLEANUP(flame_deinit) struct flame flame = {0};
    TRY(shape_difference(diff, &roots, &flame));

    CLEANUP(cleanup_json) json_t *about = NULL;
    TRY(about_create(&options->flame, "Differential flame graph", &about));
    TRY(describe_side(about, "before", before_path, before));
    TRY(describe_side(about, "after", after_path, after));
    TRY(about_add_filters(about, &options->view));
    TRY(describe_matching(about, diff, &roots));
    TRY(about_add_problems(about, before->profile, "before: "));
    TRY(about_add_problems(about, after->profile, "after: "));
    TRY(about_set(about, "scale", json_real(diff->scale)));
    return write_document(out, &flame, &(struct axis){0}, after, about, &options->flame);
}
