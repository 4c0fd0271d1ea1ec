/* All of this is part of the .ptk format, so any change needs a new version. A prediction may use
 * only what a reader has by then, and a reader has not yet checked the chunk's ids. */
#include "export/ptk/predictor.h"

#include "export/ptk/number_model.h"

#define COLUMN_IS(row, field) (step->column->offset == offsetof(struct profile_##row, field))

/* /proc counts time in these. */
#define CLOCK_TICK (10 * NS_PER_MS)

enum {
    COLUMN_LIMIT = 17
};

/* Of the predicted samples of one thread. */
struct thread_history {
    uint64_t start, end;   /* of them all; both 0 before the first */
    uint64_t last_ends[2]; /* of the last one, by whether it is a wait */
    uint64_t waited[STATE_COUNT];
    uint64_t booked;          /* its waits and its samples' periods */
    uint64_t unsampled_since; /* the time of its last row for time without a sample, or 0 */
    uint32_t samples, in_kernel;
};

/* The last life that had as many samples, in all and in the kernel. */
struct kernel_share {
    uint64_t kernel, running;
};

struct predictor {
    struct number_model model;
    struct column_history columns[TABLE_ID_LIMIT][COLUMN_LIMIT];
    VEC(struct thread_history) threads;
    struct thread_history no_thread;
    struct kernel_share kernel_shares[256];
};

/* The value that is about to be coded. */
struct step {
    struct predictor *predictor;
    const struct profile *profile;
    const struct profile_column *column;
    size_t id;
    const void *row, *previous; /* before a chunk's first row, a zeroed one */
};

int predictor_create(struct predictor **predictor)
{
    return (*predictor = calloc(1, sizeof(**predictor))) ? 0 : error_no_memory();
}

void predictor_destroy(struct predictor *predictor)
{
    if (predictor)
        vec_deinit(&predictor->threads);
    free(predictor);
}

static struct prediction predict_thread(const struct step *step)
{
    const struct profile_thread *thread = step->row, *previous = step->previous;
    if (COLUMN_IS(thread, first))
        return (struct prediction){step->id, .broad = previous->first + 1 == step->id};
    bool is_new = thread->first == step->id;
    if (COLUMN_IS(thread, pid))
        return (struct prediction){previous->pid, .broad = is_new};
    if (COLUMN_IS(thread, tid))
        return (struct prediction){thread->pid, .broad = is_new, .base = FROM_GUESS};
    if (COLUMN_IS(thread, name))
        return (struct prediction){.broad = is_new, .narrow = previous->name, .base = AS_ID};
    return (struct prediction){is_new ? 0 : step->id, .broad = is_new, .base = FROM_GUESS};
}

static struct thread_history *history_of(struct predictor *predictor, uint32_t thread)
{
    return thread < predictor->threads.count ? &predictor->threads.items[thread]
                                             : &predictor->no_thread;
}

static struct profile_event event_of(const struct step *step)
{
    size_t event = ((const struct profile_sample *)step->row)->event;
    return event < step->profile->events.count ? step->profile->events.items[event]
                                               : (struct profile_event){0};
}

/* In ns: how long a wait or a pool of waits lasts, or when a clock takes its next sample. */
static uint64_t length_of(const struct step *step)
{
    const struct profile_sample *sample = step->row;
    struct profile_event event = event_of(step);
    if (event.role == EVENT_SAMPLED && event.frequency)
        return NS_PER_S / event.frequency;
    return event.unit == UNIT_MICROSECONDS  ? (sample->span ?: sample->weight) * NS_PER_US
           : event.unit == UNIT_NANOSECONDS ? sample->weight
                                            : 0;
}

/* An exec or a rename gives a thread a new row, which is often the next one. */
static bool continues_thread(const struct profile *profile, uint32_t thread)
{
    return thread && thread < profile->threads.count &&
           profile->threads.items[thread].first == profile->threads.items[thread - 1].first;
}

/* The time near which a row is expected. `rule` tells which rule gave it. */
static uint64_t expected_time(const struct step *step, int *rule)
{
    const struct profile_sample *sample = step->row, *previous = step->previous;
    const struct thread_history *own = history_of(step->predictor, sample->thread);
    const struct thread_history *before = history_of(step->predictor, sample->thread - 1);
    const struct thread_history *waker = history_of(step->predictor, sample->waker);
    bool is_wait = event_of(step).role == EVENT_WAIT;
    bool continues = continues_thread(step->profile, sample->thread);
    /* The parts of a pool of waits have the same time. */
    *rule = 0;
    if (sample->span && sample->span == previous->span)
        return previous->time;
    /* Time without a sample is put last in a thread's life. */
    *rule = 1 + continues;
    if (is_wait && sample->state == STATE_RUNNING && own->end)
        return (continues ? before->end : own->start) + own->booked;
    /* A parent begins to wait when its child begins to run. */
    *rule = 3;
    if (sample->wait_flags & WAIT_FOR_EXIT && waker->last_ends[true] > own->last_ends[true])
        return waker->last_ends[true];
    *rule = 4;
    if (own->last_ends[is_wait])
        return own->last_ends[is_wait];
    *rule = 5 + continues;
    return is_wait && before->end ? before->end : previous->time;
}

static struct prediction predict_sample(const struct step *step)
{
    const struct profile_sample *sample = step->row, *previous = step->previous;
    if (COLUMN_IS(sample, event))
        return (struct prediction){.broad = previous->event};
    if (COLUMN_IS(sample, state))
        return (struct prediction){.broad = sample->event << 8 | previous->state};
    struct prediction prediction = {.broad = sample->event << 8 | sample->state};
    bool is_wait = sample->state != STATE_RUNNING;
    if (COLUMN_IS(sample, stack)) {
        prediction.narrow = is_wait ? previous->stack : 0;
        prediction.base = AS_ID;
        return prediction;
    }
    /* Waits with one stack tend to be alike in everything. */
    prediction.narrow = is_wait ? sample->stack : 0;
    if (COLUMN_IS(sample, thread) || COLUMN_IS(sample, waker)) {
        prediction.base = FROM_LAST_MISS;
    } else if (COLUMN_IS(sample, cpu)) {
        prediction.broad = context_with(prediction.broad, sample->thread == previous->thread);
        prediction.narrow = is_wait ? 0 : sample->thread;
    } else if (COLUMN_IS(sample, span)) {
        prediction.broad = context_with(prediction.broad, MIN(sample->pooled, 2) * 2 +
                                                              (sample->thread == previous->thread));
        prediction.has_own_guess = true;
        prediction.guess =
            sample->pooled && sample->thread == previous->thread ? previous->span : 0;
    } else if (COLUMN_IS(sample, weight)) {
        prediction.base = is_wait ? FROM_ZERO : FROM_GUESS;
    } else if (COLUMN_IS(sample, time)) {
        int rule;
        prediction.offset = expected_time(step, &rule);
        prediction.broad = context_with(prediction.broad, rule);
        prediction.has_own_guess = true;
    }
    return prediction;
}

static bool is_in_kernel(const struct profile *profile, uint32_t stack)
{
    return stack < profile->stacks.count &&
           profile->modules.items[profile_stack_frame(profile, stack)->module].kind ==
               MODULE_KERNEL;
}

static void note_sample(const struct step *step)
{
    const struct profile_sample *sample = step->row;
    struct thread_history *thread = history_of(step->predictor, sample->thread);
    bool is_wait = event_of(step).role == EVENT_WAIT;
    uint64_t end = thread->last_ends[is_wait] = sample->time + length_of(step);
    thread->start = thread->end ? MIN(thread->start, sample->time) : sample->time;
    thread->end = MAX(thread->end, is_wait ? end : sample->time);
    thread->booked += is_wait ? sample->weight * NS_PER_US : length_of(step);
    if (is_wait && sample->state == STATE_RUNNING)
        thread->unsampled_since = sample->time;
    if (is_wait) {
        thread->waited[sample->state % STATE_COUNT] += sample->weight * NS_PER_US;
    } else {
        thread->samples++;
        thread->in_kernel += is_in_kernel(step->profile, sample->stack);
    }
}

static struct kernel_share *kernel_share_of(const struct step *step)
{
    const struct profile_life *life = step->row;
    const struct thread_history *thread = history_of(step->predictor, life->thread);
    struct kernel_share *shares = step->predictor->kernel_shares;
    return &shares[MIN(thread->samples, 15) * 16 + MIN(thread->in_kernel, 15)];
}

/* Most of a life follows from its thread's samples and waits. */
static struct prediction predict_life(const struct step *step)
{
    const struct profile_life *life = step->row, *previous = step->previous;
    if (COLUMN_IS(life, thread))
        return (struct prediction){.offset = previous->thread};
    const struct thread_history *thread = history_of(step->predictor, life->thread);
    bool continues = continues_thread(step->profile, life->thread);
    struct prediction prediction = {.broad =
                                        continues * 4 + !thread->end * 2 + !thread->unsampled_since,
                                    .has_own_guess = true};
    if (COLUMN_IS(life, end)) {
        prediction.offset = thread->end ?: previous->end;
    } else if (COLUMN_IS(life, start)) {
        prediction.offset = continues ? previous->end : thread->end ? thread->start : life->end;
    } else if (COLUMN_IS(life, in_state[STATE_RUNNING]) && thread->unsampled_since) {
        /* What is left is a whole number of periods. */
        prediction.offset = life->end - thread->unsampled_since;
        prediction.narrow = thread->samples + 1;
        prediction.has_own_guess = false;
    } else if (COLUMN_IS(life, in_state[STATE_RUNNING])) {
        prediction.offset = life->end - life->start;
        for (size_t state = STATE_RUNNING + 1; state < STATE_COUNT; state++)
            prediction.offset -= life->in_state[state];
    } else if (COLUMN_IS(life, kernel)) {
        const struct kernel_share *share = kernel_share_of(step);
        prediction.offset = (unsigned __int128)life->in_state[STATE_RUNNING] * share->kernel /
                            MAX(share->running, 1);
    } else {
        size_t place = step->column->offset - offsetof(struct profile_life, in_state);
        prediction.offset = thread->waited[place / sizeof(*life->in_state)];
    }
    return prediction;
}

static struct prediction predict_reading(const struct step *step)
{
    const struct profile_reading *reading = step->row, *previous = step->previous;
    if (COLUMN_IS(reading, name))
        return (struct prediction){.narrow = previous->name, .base = AS_ID};
    if (COLUMN_IS(reading, subject))
        return (struct prediction){
            .broad = reading->name, .narrow = previous->subject, .base = AS_ID};
    if (COLUMN_IS(reading, time))
        return (struct prediction){previous->time, reading->name, .has_own_guess = true};
    return (struct prediction){.broad = pair_key(reading->name, reading->subject),
                               .base = FROM_GUESS,
                               .grain = CLOCK_TICK};
}

static void learn(const struct step *step, enum table_id table)
{
    if (table == TABLE_SAMPLES && COLUMN_IS(sample, time))
        note_sample(step);
    if (table == TABLE_LIVES && COLUMN_IS(life, kernel)) {
        const struct profile_life *life = step->row;
        *kernel_share_of(step) = (struct kernel_share){life->kernel, life->in_state[STATE_RUNNING]};
    }
}

static const struct {
    struct prediction (*predict)(const struct step *step);
    uint8_t columns[COLUMN_LIMIT];
} rules[TABLE_ID_LIMIT] = {
    [TABLE_THREADS] = {predict_thread, {4, 1, 2, 3, 5}},
    [TABLE_SAMPLES] = {predict_sample, {6, 9, 4, 3, 5, 7, 8, 12, 13, 14, 15, 16, 2, 10, 1}},
    [TABLE_LIVES] = {predict_life, {1, 3, 2, 6, 7, 8, 9, 5, 4}},
    [TABLE_READINGS] = {predict_reading, {2, 3, 1, 4}},
};

const uint8_t *predictor_columns(enum table_id table)
{
    return rules[table].columns;
}

int predictor_code(struct predictor *predictor, const struct row_range *rows,
                   const struct profile_column *column, struct arithmetic *coder)
{
    static const union {
        struct profile_sample sample;
        struct profile_life life;
        char bytes[128];
    } no_row = {.bytes = {0}};
    const struct profile_table *table = rows->table;
    TRY(vec_extend(&predictor->threads, rows->profile->threads.count));
    struct column_history *history = &predictor->columns[table->id][column->number];
    uint64_t column_context = context_with(0, table->id << 8 | column->number);
    struct step step = {predictor, rows->profile, column, .row = &no_row};
    char *row = table_row(table, rows->profile, rows->first);
    for (step.id = rows->first; step.id < rows->end; step.id++, row += table->row_size) {
        step.previous = EXCHANGE(step.row, row);
        struct prediction prediction = rules[table->id].predict(&step);
        uint64_t value = number_model_code(&predictor->model, coder, column_context, history,
                                           &prediction, column_get(column, row));
        if (!coder->out) {
            if (value > column_largest(column))
                return -ERANGE;
            column_set(column, row, value);
        }
        learn(&step, table->id);
    }
    return 0;
}
