#include "cli/text/slice_text.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "cli/report/json.h"
#include "model/triggers.h"

enum {
    MOST_STALL_LINES = 3
};

static const char *lead_for(const char *reason)
{
    static const char *const leads[][2] = {{"trigger", "A snapshot on a trigger"},
                                           {"signal", "A snapshot on request"},
                                           {"end", "The last snapshot"}};
    for (size_t i = 0; i < COUNT_OF(leads); i++)
        if (strcmp(reason, leads[i][0]) == 0)
            return leads[i][1];
    return "A part";
}

int slice_print(const struct screen *screen, const struct profile *profile)
{
    const char *reason = fact_text(profile, FACT_SLICE_REASON, NULL);
    uint64_t offset = 0, elapsed = 0;
    if (!reason)
        return 0;
    fact_number(profile, FACT_SLICE_OFFSET, NULL, &offset);
    fact_number(profile, FACT_ELAPSED, NULL, &elapsed);
    TRY(screen_paragraph(screen, STYLE_PLAIN, "", 2, "%s, from %.3f s to %.3f s of the recording",
                         lead_for(reason), (double)offset / NS_PER_S,
                         ((double)offset + (double)elapsed) / NS_PER_S));
    AUTO_VEC struct marked_stalls stalls = {0};
    TRY(marked_stalls_find(profile, &stalls));
    for (size_t i = 0; i < MIN(stalls.count, MOST_STALL_LINES); i++) {
        const struct marked_stall *stall = &stalls.items[i];
        char text[512];
        marked_stall_describe(profile, stall, text, sizeof(text));
        TRY(screen_paragraph(screen, STYLE_WARNING, "  Stall: ", 4, "%s (--time %.3f,%.3f)", text,
                             floor((double)stall->start / NS_PER_MS) / 1000,
                             ceil((double)stall->end / NS_PER_MS) / 1000));
    }
    if (stalls.count <= MOST_STALL_LINES)
        return 0;
    return screen_paragraph(screen, STYLE_DIM, "  ", 4, "and %s more, which --json lists",
                            format_count(stalls.count - MOST_STALL_LINES).text);
}

void slice_cause(const struct profile *profile, char *text, size_t size)
{
    AUTO_VEC struct marked_stalls stalls = {0};
    text[0] = '\0';
    if (marked_stalls_find(profile, &stalls) >= 0 && stalls.count)
        marked_stall_describe(profile, &stalls.items[0], text, size);
}

static json_t *trigger_json(const struct profile *profile, const struct profile_trigger *row)
{
    json_t *item = json_object();
    json_put(&item, "trigger", text_json(profile_text(profile, row->condition)));
    json_put(&item, "start_s", json_seconds_if(true, row->start));
    json_put(&item, "duration_s", json_seconds_if(true, row->end - MIN(row->start, row->end)));
    json_put(&item, "tid", json_count(row->tid));
    json_put(&item, "thread", json_text_or_null(trigger_thread_name(profile, row)));
    json_put(&item, "began_earlier", json_boolean(row->flags & TRIGGER_BEGAN_EARLIER));
    json_put(&item, "unfinished", json_boolean(row->flags & TRIGGER_GOES_ON));
    json_put(&item, "is_new", json_boolean(!(row->flags & TRIGGER_WAS_WRITTEN)));
    return item;
}

json_t *slice_json(const struct profile *profile)
{
    const char *reason = fact_text(profile, FACT_SLICE_REASON, NULL);
    if (!reason)
        return json_null();
    uint64_t offset = 0;
    bool has_offset = fact_number(profile, FACT_SLICE_OFFSET, NULL, &offset);
    json_t *slice = json_object(), *stalls = json_array();
    vec_each(row, &profile->triggers)
        json_push(&stalls, trigger_json(profile, row));
    json_put(&slice, "reason", text_json(reason));
    json_put(&slice, "offset_s", json_seconds_if(has_offset, offset));
    json_put(&slice, "stalls", stalls);
    return slice;
}
