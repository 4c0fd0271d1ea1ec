/* What programs that are already built rely on. This file only ever gains lines. */
#include <ptk.h>

#define HAS_TYPE(value, type) __builtin_types_compatible_p(__typeof__(value), type)
#define FIELD(name, field, offset, type)                                                           \
    _Static_assert(offsetof(struct name, field) == (offset) &&                                     \
                       HAS_TYPE(((struct name *)0)->field, type),                                  \
                   #name "." #field)
#define CALL(name, type) _Static_assert(HAS_TYPE(name, type), #name)

FIELD(ptk_counters_options, size, 0, size_t);
FIELD(ptk_counters_options, flags, 8, uint64_t);

FIELD(ptk_counter_info, size, 0, size_t);
FIELD(ptk_counter_info, name, 8, const char *);
FIELD(ptk_counter_info, canonical, 16, const char *);
FIELD(ptk_counter_info, scope, 24, const char *);
FIELD(ptk_counter_info, coverage, 32, double);
FIELD(ptk_counter_info, is_scaled, 40, uint32_t);
FIELD(ptk_counter_info, method, 44, uint32_t);

FIELD(ptk_regions_options, size, 0, size_t);
FIELD(ptk_regions_options, events, 8, const char *);

FIELD(ptk_region_summary, size, 0, size_t);
FIELD(ptk_region_summary, calls, 8, uint64_t);
FIELD(ptk_region_summary, total, 16, uint64_t);
FIELD(ptk_region_summary, p50, 24, uint64_t);
FIELD(ptk_region_summary, p99, 32, uint64_t);
FIELD(ptk_region_summary, max, 40, uint64_t);
FIELD(ptk_region_summary, cost, 48, uint64_t);
FIELD(ptk_region_summary, coverage, 56, double);
FIELD(ptk_region_summary, unfinished, 64, uint64_t);
FIELD(ptk_region_summary, missed, 72, uint64_t);
FIELD(ptk_region_summary, scope, 80, const char *);
FIELD(ptk_region_summary, is_scaled, 88, uint64_t);

FIELD(ptk_sampler_options, size, 0, size_t);
FIELD(ptk_sampler_options, flags, 8, uint64_t);
FIELD(ptk_sampler_options, events, 16, const char *);
FIELD(ptk_sampler_options, frequency, 24, uint64_t);
FIELD(ptk_sampler_options, period, 32, uint64_t);
FIELD(ptk_sampler_options, call_graph, 40, const char *);

FIELD(ptk_save_options, size, 0, size_t);
FIELD(ptk_save_options, format, 8, const char *);
FIELD(ptk_save_options, view, 16, const char *);
FIELD(ptk_save_options, title, 24, const char *);

FIELD(ptk_sampler_health, size, 0, size_t);
FIELD(ptk_sampler_health, samples, 8, uint64_t);
FIELD(ptk_sampler_health, whole, 16, uint64_t);
FIELD(ptk_sampler_health, truncated, 24, uint64_t);
FIELD(ptk_sampler_health, lost, 32, uint64_t);

_Static_assert(PTK_COUNTERS_PAUSED == 1, "PTK_COUNTERS_PAUSED");
_Static_assert(PTK_COUNTERS_SYSCALL_ONLY == 2, "PTK_COUNTERS_SYSCALL_ONLY");
_Static_assert(PTK_READ_SYSCALL == 0, "PTK_READ_SYSCALL");
_Static_assert(PTK_READ_USER_SPACE == 1, "PTK_READ_USER_SPACE");
_Static_assert(PTK_SAMPLER_PAUSED == 1, "PTK_SAMPLER_PAUSED");
_Static_assert(PTK_SAMPLER_NO_KERNEL == 2, "PTK_SAMPLER_NO_KERNEL");
_Static_assert(PTK_SAMPLER_NO_WAITS == 4, "PTK_SAMPLER_NO_WAITS");
_Static_assert(PTK_SAMPLER_NO_INLINE == 8, "PTK_SAMPLER_NO_INLINE");

CALL(ptk_version, const char *(void));
CALL(ptk_error_message, const char *(void));
CALL(ptk_error_remedy, const char *(void));
CALL(ptk_counters_open, int(const char *, ptk_counters **));
CALL(ptk_counters_open_with,
     int(const char *, const struct ptk_counters_options *, ptk_counters **));
CALL(ptk_counters_count, size_t(const ptk_counters *));
CALL(ptk_counters_read, int(ptk_counters *, uint64_t *, size_t));
CALL(ptk_counters_pause, int(ptk_counters *));
CALL(ptk_counters_resume, int(ptk_counters *));
CALL(ptk_counters_describe, int(ptk_counters *, size_t, struct ptk_counter_info *));
CALL(ptk_counters_destroy, void(ptk_counters *));
CALL(ptk_regions_create, int(const struct ptk_regions_options *, ptk_regions **));
CALL(ptk_region_begin, int(ptk_regions *, const char *));
CALL(ptk_region_end, int(ptk_regions *, const char *));
CALL(ptk_regions_name, const char *(ptk_regions *, size_t));
CALL(ptk_region_summarize,
     int(ptk_regions *, const char *, const char *, struct ptk_region_summary *));
CALL(ptk_regions_save, int(ptk_regions *, const char *));
CALL(ptk_regions_destroy, void(ptk_regions *));
CALL(ptk_sampler_start, int(const struct ptk_sampler_options *, ptk_sampler **));
CALL(ptk_sampler_pause, int(ptk_sampler *));
CALL(ptk_sampler_resume, int(ptk_sampler *));
CALL(ptk_sampler_stop, int(ptk_sampler *));
CALL(ptk_sampler_restart, int(ptk_sampler *));
CALL(ptk_sampler_save, int(ptk_sampler *, const char *));
CALL(ptk_sampler_save_with, int(ptk_sampler *, const char *, const struct ptk_save_options *));
CALL(ptk_sampler_describe, int(ptk_sampler *, struct ptk_sampler_health *));
CALL(ptk_sampler_check_save, int(const char *, const struct ptk_save_options *));
CALL(ptk_sampler_warnings, int(ptk_sampler *, char **));
CALL(ptk_sampler_destroy, void(ptk_sampler *));
