/* The tracepoint data of each sample, called its details: the values of the numeric fields,
 * followed by a line of text. */
#pragma once

#include "model/profile.h"

/* Borrowed from the profile until more details are added. */
struct details {
    const char *bytes; /* eight for each numeric field, little-endian, and then the text */
    size_t size;
};

/* Stores the details, and returns the value for the `details` field of the next sample to be
 * added. */
int details_add(struct profile *profile, struct details details);
/* Empty if the sample has none. */
struct details details_of(const struct profile *profile, const struct profile_sample *sample);

/* Where the numbers are in the details of one event's samples. */
struct field_layout {
    uint32_t count;
    uint64_t is_signed; /* one bit for each number */
};

/* Allocates an array with one layout for each event. The caller frees it. */
int field_layouts(const struct profile *profile, struct field_layout **layouts);

/* These three are for profile_sum_samples. `details_signs` has a bit for each negative value.
 * Samples whose signs differ are not summed together, so that a sum cannot hide a negative value.
 * `details_keep` compacts the details: it moves a sample's numbers to just after those kept so far,
 * and drops its text. `details_sum` saturates instead of overflowing. */
uint64_t details_signs(struct details details, struct field_layout layout);
void details_keep(struct profile *profile, struct profile_sample *sample,
                  struct field_layout layout);
void details_sum(struct profile *profile, const struct profile_sample *sum, struct details more,
                 struct field_layout layout);
/* Like details_keep, but the text stays too. */
void details_keep_whole(struct profile *profile, struct profile_sample *sample);

/* A field as the weight of samples. */
struct field_weight {
    const struct profile_field *field; /* NULL for none */
    uint32_t slot;
    bool drops_negative;
};

/* `name` is "FIELD", or "+FIELD" to count negative values as zero. With `event` at -1, it is the
 * field of the first event that has one of that name. */
int field_weight_init(struct field_weight *weight, const struct profile *profile, int event,
                      const char *name);
/* Fails for a value that cannot be a weight. */
int field_weight_of(const struct field_weight *weight, const struct profile *profile,
                    const struct profile_sample *sample, uint64_t *value);
