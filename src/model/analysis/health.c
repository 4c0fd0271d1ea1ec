#include "model/analysis/health.h"

#include "base/prefix_tree.h"
#include "model/analysis/problems.h"
#include "model/stack_walk.h"

static void count_samples(struct health *health, const struct profile *profile)
{
    vec_each(sample, &profile->samples) {
        if (sample->state != STATE_RUNNING)
            continue;
        health->samples += sample->count;
        health->by_end[sample->end] += sample->count;
        if (stack_end_is_truncated(sample->end))
            health->truncated += sample->count;
    }
    health->whole = health->by_end[END_WHOLE] + health->by_end[END_KERNEL_ONLY];
    uint64_t unjudged = health->by_end[END_NOT_WALKED] + health->by_end[END_NOT_KNOWN];
    bool only_cut = health->by_end[END_CUT] && !health->whole;
    health->knows_whole = !only_cut && (!unjudged || health->by_end[END_WHOLE]);
}

/* The modules that have unnamed frames on a path, as a list that paths share. List 0 is empty. */
struct module_list {
    uint32_t rest, module;
    uint64_t samples;
};

struct unnamed_search {
    const struct profile *profile;
    struct unnamed_module *modules;
    struct id_set sampled; /* the stacks that samples pass through */
    struct id_set junctions;
    VEC(uint32_t) junction_lists;
    VEC(struct module_list) lists;
    struct map list_index;
};

static void unnamed_search_deinit(struct unnamed_search *search)
{
    free(search->modules);
    id_set_deinit(&search->sampled);
    id_set_deinit(&search->junctions);
    vec_deinit(&search->junction_lists);
    vec_deinit(&search->lists);
    map_deinit(&search->list_index);
}

static uint32_t *junction_list(const struct unnamed_search *search, uint32_t stack)
{
    return &search->junction_lists.items[id_set_rank(&search->junctions, stack)];
}

static int list_with(struct unnamed_search *search, uint32_t list, uint32_t module)
{
    for (uint32_t rest = list; rest; rest = search->lists.items[rest].rest)
        if (search->lists.items[rest].module == module)
            return (int)list;
    return prefix_tree_child(&search->list_index, &search->lists, list, module);
}

static int mark_sampled(struct unnamed_search *search)
{
    const struct profile *profile = search->profile;
    TRY(id_set_reserve(&search->sampled, profile->stacks.count));
    TRY(stack_junctions_find(profile, &search->junctions));
    vec_each(sample, &profile->samples) {
        if (sample->state == STATE_RUNNING && sample->count) {
            id_set_add(&search->sampled, sample->stack);
            id_set_add(&search->junctions, sample->stack);
        }
    }
    for (uint32_t stack = profile->stacks.count; --stack;)
        if (id_set_has(&search->sampled, stack))
            id_set_add(&search->sampled, profile->stacks.items[stack].parent);
    size_t junctions = id_set_rank_all(&search->junctions);
    return vec_extend(&search->junction_lists, junctions);
}

static int list_unnamed(struct unnamed_search *search)
{
    const struct profile *profile = search->profile;
    CLEANUP(id_set_deinit) struct id_set seen = {0};
    TRY(id_set_reserve(&seen, profile->frames.count));
    TRY(vec_extend(&search->lists, 1));
    for (uint32_t stack = 1, list = 0; stack < profile->stacks.count; stack++) {
        if (!id_set_has(&search->sampled, stack))
            continue;
        const struct profile_stack *row = &profile->stacks.items[stack];
        const struct profile_frame *frame = &profile->frames.items[row->frame];
        if (!stack_follows_parent(profile, stack))
            list = *junction_list(search, row->parent);
        if (!frame->symbol_count) {
            search->modules[frame->module].frames += !id_set_has(&seen, row->frame);
            id_set_add(&seen, row->frame);
            list = TRY(list_with(search, list, frame->module));
        }
        if (id_set_has(&search->junctions, stack))
            *junction_list(search, stack) = list;
    }
    return 0;
}

static void weigh_unnamed(struct unnamed_search *search)
{
    const struct profile *profile = search->profile;
    struct module_list *lists = search->lists.items;
    vec_each(sample, &profile->samples) {
        if (sample->state != STATE_RUNNING || !sample->count || !sample->stack)
            continue;
        lists[*junction_list(search, sample->stack)].samples += sample->count;
        const struct profile_frame *leaf = profile_stack_frame(profile, sample->stack);
        if (!leaf->symbol_count)
            search->modules[leaf->module].self += sample->count;
    }
    for (size_t i = search->lists.count; i-- > 1;) {
        search->modules[lists[i].module].total += lists[i].samples;
        lists[lists[i].rest].samples += lists[i].samples;
    }
}

static int compare_unnamed(const void *left, const void *right)
{
    const struct unnamed_module *a = left, *b = right;
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->module, b->module);
}

static int count_unnamed(struct health *health, const struct profile *profile)
{
    CLEANUP(unnamed_search_deinit) struct unnamed_search search = {.profile = profile};
    struct unnamed_module *modules = search.modules =
        calloc(profile->modules.count, sizeof(*modules));
    if (!modules)
        return error_no_memory();
    TRY(mark_sampled(&search));
    TRY(list_unnamed(&search));
    weigh_unnamed(&search);
    for (size_t i = 0; i < profile->modules.count; i++) {
        modules[i].module = i;
        health->unnamed_frames += modules[i].frames;
        health->unnamed_self += modules[i].self;
        if (modules[i].frames)
            TRY(vec_push(&health->unnamed, modules[i]));
    }
    vec_sort(&health->unnamed, compare_unnamed);
    return 0;
}

int health_init(struct health *health, const struct profile *profile)
{
    *health = (struct health){0};
    count_samples(health, profile);
    TRY(count_unnamed(health, profile));
    return problems_find(health, profile);
}

void health_deinit(struct health *health)
{
    vec_deinit(&health->unnamed);
    vec_deinit(&health->problems);
    arena_deinit(&health->texts);
}
