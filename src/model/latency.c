#include "model/latency.h"

#include <math.h>

#include "base/text.h"
#include "model/facts.h"

enum {
    STEP_BITS = 6,
    STEPS = 1 << STEP_BITS, /* buckets in each doubling */
};

/* Like a floating-point number: an exponent, then the bits that follow the leading one. */
static size_t bucket_index(uint64_t ns)
{
    unsigned shift = 63 - __builtin_clzll(ns | STEPS) - STEP_BITS;
    return (size_t)shift * STEPS + (ns >> shift);
}

struct latency_bucket latency_bucket(const struct latency *latency, size_t index)
{
    unsigned shift = index < STEPS ? 0 : index / STEPS - 1;
    uint64_t low = (uint64_t)(index - (size_t)shift * STEPS) << shift;
    return (struct latency_bucket){low, low + ((1ULL << shift) - 1), latency->buckets.items[index]};
}

static int fill_bucket(struct latency *latency, uint64_t ns, uint64_t count)
{
    size_t index = bucket_index(ns);
    TRY(vec_extend(&latency->buckets, index + 1));
    latency->buckets.items[index] += count;
    latency->count += count;
    return 0;
}

int latency_add(struct latency *latency, uint64_t ns)
{
    TRY(fill_bucket(latency, ns, 1));
    latency->total += ns;
    latency->min = latency->count == 1 ? ns : MIN(latency->min, ns);
    latency->max = MAX(latency->max, ns);
    return 0;
}

int latency_merge(struct latency *latency, const struct latency *other)
{
    if (!other->count)
        return 0;
    TRY(vec_extend(&latency->buckets, other->buckets.count));
    for (size_t i = 0; i < other->buckets.count; i++)
        latency->buckets.items[i] += other->buckets.items[i];
    latency->min = latency->count ? MIN(latency->min, other->min) : other->min;
    latency->max = MAX(latency->max, other->max);
    latency->total += other->total;
    latency->count += other->count;
    return 0;
}

void latency_deinit(struct latency *latency)
{
    vec_deinit(&latency->buckets);
    *latency = (struct latency){0};
}

uint64_t latency_percentile(const struct latency *latency, double percent)
{
    double rank = ceil(percent * (double)latency->count / 100);
    uint64_t seen = 0;
    for (size_t i = 0; i < latency->buckets.count && rank < (double)latency->count; i++) {
        struct latency_bucket bucket = latency_bucket(latency, i);
        seen += bucket.count;
        uint64_t middle = bucket.low + (bucket.high - bucket.low) / 2;
        if ((double)seen >= rank)
            return MIN(MAX(middle, latency->min), latency->max);
    }
    return latency->max;
}

static json_int_t as_json_int(uint64_t number)
{
    return (json_int_t)MIN(number, (uint64_t)INT64_MAX);
}

int latency_store(struct profile *profile, const char *name, const char *subject,
                  const struct latency *latency)
{
    CLEANUP(cleanup_json) json_t *buckets = json_array();
    for (size_t i = 0; i < latency->buckets.count; i++) {
        struct latency_bucket bucket = latency_bucket(latency, i);
        if (bucket.count &&
            json_array_append_new(
                buckets, json_pack("[II]", as_json_int(bucket.low), as_json_int(bucket.count))) < 0)
            return error_no_memory();
    }
    CLEANUP(cleanup_json)
    json_t *object = json_pack("{sI sI sI sO}", "total_ns", as_json_int(latency->total), "min_ns",
                               as_json_int(latency->min), "max_ns", as_json_int(latency->max),
                               "buckets", buckets);
    AUTO_FREE char *text = object ? json_dumps(object, JSON_COMPACT) : NULL;
    return text ? fact_set_text(profile, name, subject, text) : error_no_memory();
}

static int malformed(const char *name)
{
    return error_set(EINVAL, "the profile's %s histogram is malformed", name);
}

int latency_load(const struct profile *profile, const char *name, const char *subject,
                 struct latency *latency)
{
    const char *text = fact_text(profile, name, subject);
    if (!text)
        return 0;
    CLEANUP(cleanup_json) json_t *object = json_loads(text, 0, NULL);
    json_int_t total, min, max, low, count;
    json_t *buckets, *bucket;
    if (json_unpack(object, "{sI sI sI so}", "total_ns", &total, "min_ns", &min, "max_ns", &max,
                    "buckets", &buckets) < 0 ||
        total < 0 || min < 0 || max < min || !json_is_array(buckets))
        return malformed(name);
    size_t index;
    json_array_foreach(buckets, index, bucket) {
        if (json_unpack(bucket, "[II]", &low, &count) < 0 || low < 0 || low > max || count < 1 ||
            latency->count + count > INT64_MAX)
            return malformed(name);
        TRY(fill_bucket(latency, low, count));
    }
    latency->total = total;
    latency->min = min;
    latency->max = max;
    return 1;
}
