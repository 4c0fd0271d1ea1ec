/* A view picks samples from a profile and merges their stacks by name into one call tree:
 * root, thread name, "[truncated]" if the stack was cut, functions with inlining spelled out, and
 * for a wait a leaf that gives its kind. Reports and exporters read views. */
#pragma once

#include "base/units.h"
#include "model/facts.h"
#include "model/profile.h"
#include "model/view/label_tree.h"

enum view_kind {
    VIEW_CPU,
    VIEW_WAIT,
    VIEW_WALL,
    VIEW_BLAME,    /* see model/causes/blame.h */
    VIEW_CRITICAL, /* see model/causes/critical_path.h */
    VIEW_KIND_COUNT,
};

/* The words of --view. */
extern const char *const view_kind_names[VIEW_KIND_COUNT];

static inline bool view_kind_follows_wakeups(enum view_kind kind)
{
    return kind == VIEW_BLAME || kind == VIEW_CRITICAL;
}

struct time_range {
    uint64_t from, to; /* ns since the run began; `to` is 0 for the end of the run */
};

/* Zeroed options show every sample of the first event. */
struct view_options {
    enum view_kind kind;
    const char *event;     /* --show-event */
    const char *weight_by; /* --weight-by */
    const char *thread;    /* a pattern for the thread's name, or its id */
    const char *focus;     /* a pattern: keep the stacks in which some function matches */
    struct time_range time;
    bool tags; /* names end in _[k], _[j] or _[i] */

    bool by_name_only; /* one label for each function's name, whatever its module and kind */
    bool with_entries; /* fill `entries` */
    bool wait_causes;  /* waits of one name get a label for each cause */
    /* Only sums by function or module are wanted, so the view may leave the calls out of its tree.
     */
    bool for_sums;
};

enum label_kind {
    LABEL_USER,
    LABEL_KERNEL,
    LABEL_JIT,
    LABEL_INLINED,
    LABEL_UNNAMED, /* user code named after its module */
    LABEL_THREAD,
    LABEL_MARKER, /* the root, "[truncated]" and other frames that stand for no code */
    LABEL_WAIT,   /* the leaf of a wait; see `state` */
};

struct view_label {
    const char *name; /* unescaped: print it through base/text.h */
    uint32_t module;  /* in the profile; 0 for none */
    uint32_t file;    /* a string in the profile: the source file of its first frame, or none */
    uint8_t kind;     /* enum label_kind */
    uint8_t state;    /* enum thread_state */
    uint8_t cause;    /* enum wait_cause, with `wait_causes` */
};

/* One sample that the view kept. */
struct view_entry {
    uint32_t sample; /* for view_sample; in the profile, unless the view follows wake-ups */
    uint32_t node;   /* its leaf */
    uint64_t weight;
};

struct view {
    const struct profile *profile;
    enum view_kind kind;
    const char *event; /* the event's name, "EVENT.FIELD" for a field, or the kind's name */
    enum unit unit;
    uint64_t total, samples;
    VEC(struct view_label) labels;
    struct label_tree tree; /* a node may have no weight, if --focus dropped its samples */
    /* The tree has only threads, "[truncated]" and the leaves of waits. There are entries instead.
     */
    bool lacks_calls;
    VEC(uint32_t) symbol_labels;    /* by the profile's symbol; 0 if no sample of the view has it */
    VEC(uint32_t) module_labels;    /* by module, for its unnamed frames; likewise */
    VEC(struct view_entry) entries; /* in time order, unless the profile is untimed */
    /* If it follows wake-ups: the rows of its charges, and the sample that each came from or -1. */
    VEC(struct profile_sample) rows;
    VEC(int) row_sources;
    struct interner names;
    char *field_name; /* owns the string `event` when weighing by a field */
};

/* The view borrows the profile. It is an error if the options ask for something that the profile
 * lacks, but not if they merely match no sample. Deinit is safe on a zeroed view and after a
 * failure. */
int view_init(struct view *view, const struct profile *profile, const struct view_options *options);
void view_deinit(struct view *view);
/* Multiplies every weight. The total must not overflow. */
void view_scale(struct view *view, uint64_t factor);
/* Fails if view_init would. Calling it when a recording begins reports unusable options before the
 * run instead of after it. */
int view_check(const struct profile *profile, const struct view_options *options);

static inline const struct view_label *view_node_label(const struct view *view, uint32_t node)
{
    return &view->labels.items[label_tree_label(&view->tree, node)];
}

static inline uint32_t view_node_parent(const struct view *view, uint32_t node)
{
    return label_tree_parent(&view->tree, node);
}

/* A frame has a label for each of its symbols, or one if it has none. */
static inline uint32_t view_frame_label(const struct view *view, const struct profile_frame *frame,
                                        uint32_t depth)
{
    return frame->symbol_count ? view->symbol_labels.items[frame->first_symbol + depth]
                               : view->module_labels.items[frame->module];
}

static inline const struct profile_sample *view_sample(const struct view *view,
                                                       const struct view_entry *entry)
{
    return &(view->rows.items ?: view->profile->samples.items)[entry->sample];
}

/* The label of the leaf that ends a wait's path, or 0 if the entry is no wait. */
static inline uint32_t view_wait_label(const struct view *view, const struct view_entry *entry)
{
    bool is_wait = view_sample(view, entry)->state != STATE_RUNNING;
    return is_wait ? label_tree_label(&view->tree, entry->node) : 0;
}

/* The profile's sample behind an entry, or -1 if it stands for time without one. */
static inline int view_source(const struct view *view, const struct view_entry *entry)
{
    return view->rows.items ? view->row_sources.items[entry->sample] : (int)entry->sample;
}

/* False if the view's weights came from a file that does not say how many samples they are. */
static inline bool view_counts_samples(const struct view *view)
{
    return profile_counts_samples(view->profile);
}

static inline bool label_is_in_c_library(const struct view *view, const struct view_label *label)
{
    return profile_module_is_c_library(view->profile, label->module);
}

/* "1.52 s", "1,234", "64 KiB": a weight for people. */
struct short_text format_weight(enum unit unit, uint64_t weight);
/* "disk", "sleep or lock", and so on. */
const char *thread_state_name(enum thread_state state);
