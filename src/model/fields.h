/* What a tracepoint said in each sample: the values of its numeric fields, and a line of text. */
#pragma once

#include "model/profile.h"

/* Borrowed from the profile until more details are added. */
struct details {
    const char *bytes; /* eight for each numeric field, little-endian, and then the text */
    size_t size;
};

/* Returns what goes into the `details` of the next sample that is added. */
int details_add(struct profile *profile, struct details details);
/* Empty if the sample has none. */
struct details details_of(const struct profile *profile, const struct profile_sample *sample);
/* Gives false if the details end before that value. */
bool details_value(struct details details, size_t slot, uint64_t *value);

/* Where the numbers are in the details of one event's samples. */
struct field_layout {
    uint32_t count;
    uint64_t is_signed; /* a bit for each */
};

/* Gives an array by event, which the caller frees. */
int field_layouts(const struct profile *profile, struct field_layout **layouts);

/* For profile_sum_samples. Rows that differ in `details_signs` are kept apart, so that a sum hides
 * no negative value; sums stop at the largest number. `details_keep` moves a sample's numbers,
 * without its text, down to the end of those that were kept before. */
uint64_t details_signs(struct details details, struct field_layout layout);
void details_keep(struct profile *profile, struct profile_sample *sample,
                  struct field_layout layout);
void details_sum(struct profile *profile, const struct profile_sample *sum, struct details more,
                 struct field_layout layout);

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
