#include "cli/text/verdict_text.h"

#include <string.h>

#include "cli/report/json.h"
#include "model/analysis/verdict.h"

/* Returns a new string, or NULL with the error set. */
static char *verdict_command(const struct verdict *verdict, const char *profile_path)
{
    char *command = NULL;
    size_t size;
    FILE *out = open_memstream(&command, &size);
    if (out) {
        fputs("ptk export", out);
        if (profile_path && strcmp(profile_path, "profile.ptk") != 0) {
            fputs(" -i ", out);
            text_write(out, TEXT_SHELL, profile_path);
        }
        fprintf(out, " --view %s", verdict->view_name);
        if (verdict->path.focus[0]) {
            fputs(" --focus ", out);
            text_write(out, TEXT_SHELL, verdict->path.focus);
        }
        fprintf(out, " -o %s.svg", verdict->view_name);
        fclose(out);
    }
    if (!command)
        (void)error_no_memory();
    return command;
}

static int print_paths(const struct screen *screen, const struct verdict *verdict)
{
    char place[96] = "";
    if (verdict->file && verdict->waiter_path.depth)
        snprintf(place, sizeof(place), " (%.64s:%u)", basename(verdict->file), verdict->line);
    if (verdict->waiter_path.depth)
        TRY(screen_paragraph(screen, STYLE_PLAIN, "  ", 4, "The threads wait in %s",
                             verdict->waiter_path.text));
    if (!verdict->path.depth)
        return 0;
    return screen_paragraph(screen, STYLE_PLAIN, "  ", 4, "%.0f%% of %s is in %s%s",
                            100 * verdict->path_share, verdict->path_subject, verdict->path.text,
                            place);
}

int verdict_print_given(const struct screen *screen, const struct verdict *verdict,
                        const struct profile *profile, const char *profile_path)
{
    if (!verdict->known)
        return 0;
    const char *colon = strchr(verdict->headline, ':');
    char lead[64];
    snprintf(lead, sizeof(lead), "%.*s", (int)(colon + 2 - verdict->headline), verdict->headline);
    TRY(screen_paragraph(screen, STYLE_BOLD, lead, 2, "%s", colon + 2));
    TRY(print_paths(screen, verdict));
    if (profile_path) {
        AUTO_FREE char *command = verdict_command(verdict, profile_path);
        if (!command)
            return -ENOMEM;
        /* The command is not wrapped, so that it can be copied. */
        fprintf(screen->out, "  See it: %s\n", command);
    }
    if (profile_path && profile->untimed && fact_text(profile, FACT_WAKEUPS, NULL))
        TRY(screen_paragraph(screen, STYLE_PLAIN, "  ", 4, "%s",
                             "This long run is judged by its totals; 'ptk report' also follows who "
                             "woke whom."));
    fputc('\n', screen->out);
    return 0;
}

int verdict_print(const struct screen *screen, const struct profile *profile,
                  const char *profile_path)
{
    struct verdict verdict;
    TRY(verdict_init(&verdict, profile));
    return verdict_print_given(screen, &verdict, profile, profile_path);
}

static json_t *path_json(const struct short_path *path)
{
    json_t *list = json_array();
    for (size_t i = 0; i < path->depth; i++)
        json_push(&list, text_json(path->functions[i]));
    return list;
}

static json_t *verdict_json(const struct verdict *verdict)
{
    json_t *object = json_object();
    json_put(&object, "bound", json_string(bound_name(verdict->bound)));
    json_put(&object, "cause", json_string(verdict_cause_name(verdict->cause)));
    json_put(&object, "share", json_real(verdict->share));
    json_put(&object, "estimated", json_boolean(verdict->is_estimate));
    json_put(&object, "method",
             json_string(verdict->follows_critical_path ? "critical_path" : "totals"));
    json_put(&object, "text", text_json(verdict->headline));
    json_put(&object, "path", path_json(&verdict->path));
    json_put(&object, "path_share", json_real_if(verdict->path.depth, verdict->path_share));
    json_put(&object, "file", json_text_or_null(verdict->file));
    json_put(&object, "line", json_count_if(verdict->file, verdict->line));
    json_put(&object, "waiter_path",
             verdict->waiter_path.depth ? path_json(&verdict->waiter_path) : json_null());
    json_put(&object, "view", json_string(verdict->view_name));
    json_put(&object, "focus", json_text_or_null(verdict->path.focus));
    return object;
}

int verdict_add_json(json_t *report, struct run_history *history)
{
    struct verdict verdict;
    TRY(verdict_init_from(&verdict, history));
    json_t *value = verdict.known ? verdict_json(&verdict) : json_null();
    return json_object_set_new(report, "verdict", value) < 0 ? error_no_memory() : 0;
}
