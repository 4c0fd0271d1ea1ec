#include "model/fields.h"

#include <string.h>

/* In profile->details, each sample's bytes are preceded by their size. The sample stores the offset
 * of the bytes themselves. */
typedef uint32_t stored_size;

int details_add(struct profile *profile, struct details details)
{
    if (!details.size)
        return 0;
    stored_size size = details.size;
    size_t start = profile->details.count + sizeof(size);
    if (start + size > INT32_MAX)
        return error_remedy(error_set(E2BIG, "the tracepoints' fields take more than 2 GiB"),
                            "record for a shorter time, or with --filter");
    TRY(vec_reserve(&profile->details, start + size));
    memcpy(mempcpy(profile->details.items + profile->details.count, &size, sizeof(size)),
           details.bytes, size);
    profile->details.count = start + size;
    return (int)start;
}

struct details details_of(const struct profile *profile, const struct profile_sample *sample)
{
    if (!sample->details || sample->details > profile->details.count)
        return (struct details){"", 0};
    const char *bytes = profile->details.items + sample->details;
    stored_size size;
    memcpy(&size, bytes - sizeof(size), sizeof(size));
    return (struct details){bytes, size};
}

/* Returns false if the details end before that value. */
static bool details_value(struct details details, size_t slot, uint64_t *value)
{
    if (slot >= details.size / sizeof(*value))
        return false;
    memcpy(value, details.bytes + slot * sizeof(*value), sizeof(*value));
    return true;
}

int field_layouts(const struct profile *profile, struct field_layout **layouts)
{
    if (!(*layouts = calloc(profile->events.count + 1, sizeof(**layouts))))
        return error_no_memory();
    vec_each(field, &profile->fields) {
        struct field_layout *layout = &(*layouts)[field->event];
        if (field->kind != FIELD_OTHER && layout->count < PROFILE_MAX_NUMBERS)
            layout->is_signed |= (uint64_t)(field->kind == FIELD_SIGNED) << layout->count++;
    }
    return 0;
}

uint64_t details_signs(struct details details, struct field_layout layout)
{
    uint64_t signs = 0, value;
    for (size_t slot = 0; slot < layout.count && details_value(details, slot, &value); slot++)
        signs |= value >> 63 << slot;
    return signs & layout.is_signed;
}

static void keep_bytes(struct profile *profile, struct profile_sample *sample, size_t most)
{
    struct details details = details_of(profile, sample);
    stored_size size = MIN(details.size, most);
    sample->details = size ? profile->details_kept + sizeof(size) : 0;
    if (!size)
        return;
    memcpy(profile->details.items + profile->details_kept, &size, sizeof(size));
    memmove(profile->details.items + sample->details, details.bytes, size);
    profile->details_kept = sample->details + size;
}

void details_keep(struct profile *profile, struct profile_sample *sample,
                  struct field_layout layout)
{
    keep_bytes(profile, sample, layout.count * sizeof(uint64_t));
}

void details_keep_whole(struct profile *profile, struct profile_sample *sample)
{
    keep_bytes(profile, sample, SIZE_MAX);
}

static uint64_t add_saturating(uint64_t a, uint64_t b, bool is_signed)
{
    int64_t sum;
    if (!is_signed)
        return a + b < a ? UINT64_MAX : a + b;
    if (__builtin_add_overflow((int64_t)a, (int64_t)b, &sum))
        return (int64_t)a < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

void details_sum(struct profile *profile, const struct profile_sample *sum, struct details more,
                 struct field_layout layout)
{
    struct details so_far = details_of(profile, sum);
    uint64_t a, b;
    for (size_t slot = 0; details_value(so_far, slot, &a) && details_value(more, slot, &b);
         slot++) {
        a = add_saturating(a, b, layout.is_signed >> slot & 1);
        memcpy(profile->details.items + sum->details + slot * sizeof(a), &a, sizeof(a));
    }
}

static int suggest_fields(int code, const struct profile *profile, int event)
{
    char names[512] = "";
    vec_each(field, &profile->fields) {
        if (field->kind == FIELD_OTHER || (event >= 0 && field->event != (uint32_t)event))
            continue;
        size_t length = strlen(names);
        event = (int)field->event;
        snprintf(names + length, sizeof(names) - length, "%s%s", length ? ", " : "",
                 profile_text(profile, field->name));
    }
    if (!names[0])
        return error_remedy(code, "weigh by 'samples', or record a tracepoint that has a number, "
                                  "as in -e syscalls:sys_enter_write --weight-by count");
    return error_remedy(code, "the numbers of '%s' are: %s", profile_event_name(profile, event),
                        names);
}

static const struct profile_field *find_field(const struct profile *profile, int event,
                                              const char *name)
{
    vec_each(field, &profile->fields)
        if ((event < 0 || field->event == (uint32_t)event) &&
            strcmp(profile_text(profile, field->name), name) == 0)
            return field;
    return NULL;
}

int field_weight_init(struct field_weight *weight, const struct profile *profile, int event,
                      const char *name)
{
    *weight = (struct field_weight){.drops_negative = name[0] == '+'};
    name += weight->drops_negative;
    const struct profile_field *field = weight->field = find_field(profile, event, name);
    if (!field)
        return suggest_fields(
            error_set(EINVAL, "cannot weigh by '%s': %s has no such field", name,
                      event < 0 ? "the profile" : profile_event_name(profile, event)),
            profile, event);
    if (field->kind == FIELD_OTHER)
        return suggest_fields(
            error_set(EINVAL, "cannot weigh by '%s': it is a text, an address or an array", name),
            profile, (int)field->event);
    if (profile->events.items[field->event].period != 1)
        return error_remedy(error_set(EINVAL, "cannot weigh by '%s': not every '%s' is a sample",
                                      name, profile_event_name(profile, field->event)),
                            "record it without -c and -F");
    for (const struct profile_field *other = profile->fields.items; other < field; other++)
        weight->slot += other->event == field->event && other->kind != FIELD_OTHER;
    return 0;
}

int field_weight_of(const struct field_weight *weight, const struct profile *profile,
                    const struct profile_sample *sample, uint64_t *value)
{
    const char *name = profile_text(profile, weight->field->name);
    if (!details_value(details_of(profile, sample), weight->slot, value))
        return error_remedy(
            error_set(EINVAL, "cannot weigh by '%s': some samples were stored without it", name),
            "merge only profiles whose tracepoint has the same fields");
    if (weight->field->kind == FIELD_SIGNED && (int64_t)*value < 0) {
        *value = 0;
        if (!weight->drops_negative)
            return error_remedy(
                error_set(ERANGE, "cannot weigh by '%s': it is negative in some samples", name),
                "--weight-by +%s counts those as zero", name);
    }
    if (*value >= INT64_MAX)
        return error_remedy(
            error_set(ERANGE, "cannot weigh by '%s': it is too large to be an amount", name),
            "'ptk script' shows its values");
    return 0;
}
