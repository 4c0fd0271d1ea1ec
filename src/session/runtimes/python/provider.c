/* CPython's frames, from captures of running threads and from looks at blocked ones. */
#include <stdatomic.h>
#include <string.h>

#include "base/lock.h"
#include "session/runtimes/python/interleave.h"
#include "session/runtimes/python/names.h"

#define NOT_READ "[Python frames not read]"
#define GIL_WAIT "[waiting for the GIL]"

/* Where a library has the functions that wait on a condition variable. */
struct condition_waits {
    uint32_t library; /* the id of its mappings */
    struct module_export functions[2];
};

struct python {
    struct provider_process process;
    struct python_binary binary;
    struct python_text text;
    uint64_t text_start, text_size; /* the mapping that holds the interpreter's loop */
    bool is_subscribed;
    atomic_bool is_refused;

    pthread_mutex_t lock; /* of the reader */
    struct python_reader reader;

    struct python_stack *still; /* of the latest thread that stood still */
    struct python_names names;
    VEC(struct python_position) positions;
    struct path_steps rewritten;
    VEC(struct condition_waits) condition_waits; /* of each library that the interpreter called */
    uint32_t not_read_frame, gil_wait_frame;     /* 0 until they are needed */
};

static void unsubscribe(struct python *python)
{
    if (EXCHANGE(python->is_subscribed, false))
        captures_unsubscribe(python->process.captures, python->process.pid);
}

static void destroy(void *state)
{
    struct python *python = state;
    unsubscribe(python);
    python_reader_deinit(&python->reader);
    python_names_deinit(&python->names);
    vec_deinit(&python->positions);
    vec_deinit(&python->rewritten);
    vec_deinit(&python->condition_waits);
    free(python->still);
    free(python);
}

static int read_stack(struct python *python, pid_t tid, struct python_stack **stack)
{
    AUTO_LOCK(&python->lock);
    int code = python_reader_read(&python->reader, tid, stack);
    if (code == -EPERM)
        python->is_refused = true;
    return code == -ENOMEM ? code : 0;
}

/* Spares the threads of native libraries the search for a state that they do not have. */
static bool may_be_in_interpreter(const struct python *python, const struct record_sample *sample,
                                  const struct registers *registers)
{
    uint64_t address = registers->pc;
    for (size_t i = 0; address - python->text_start >= python->text_size; i += sizeof(address)) {
        if (i + sizeof(address) > sample->stack_size)
            return sample->stack_is_full;
        memcpy(&address, sample->stack + i, sizeof(address));
        address &= registers->isa->address_mask;
    }
    return true;
}

static int capture(void *context, const struct record *record, const struct registers *registers,
                   struct capture **captured)
{
    struct python_stack *stack = NULL;
    if (may_be_in_interpreter(context, &record->sample, registers))
        TRY(read_stack(context, (pid_t)record->tid, &stack));
    *captured = stack ? &stack->capture : NULL;
    return 0;
}

/* `model` has the fields that describe the binary. */
static int inherit(void **state, const void *model, const struct provider_process *process)
{
    const struct python *parent = model;
    struct python *python = *state = malloc(sizeof(*python));
    if (!python)
        return error_no_memory();
    struct host *host = process->host;
    *python =
        (struct python){*process,           parent->binary,    parent->text,
                        parent->text_start, parent->text_size, .lock = PTHREAD_MUTEX_INITIALIZER};
    python->reader.host = host;
    python->reader.layout = python->binary.layout;
    python->reader.runtime = parent->reader.runtime;
    python->reader.has_inner_ids =
        host->describe_process(host, process->pid, 1).inner_pid != process->pid;
    uint8_t byte;
    python->is_refused =
        host->threads->read_pieces(process->pid, &(struct iovec){(void *)python->text_start, 1}, 1,
                                   &byte) == -EPERM;
    if (python->is_refused)
        return 0;
    TRY(captures_subscribe(process->captures, process->pid, capture, python));
    python->is_subscribed = true;
    return 0;
}

static int note_native_only(struct profile *profile, const char *reason, const char *remedy)
{
    char message[512];
    snprintf(message, sizeof(message), "Python shows native frames only: %s", reason);
    return profile_add_notice(profile, NOTICE_RUN, message, remedy);
}

static int see_image(void **state, const struct provider_process *process,
                     const struct image *image, struct mapping *mapping)
{
    struct python_binary binary;
    if (*state || !process->may_read_memory)
        return 0;
    int code = python_binary_inspect(image->module, &binary);
    if (code < 0)
        return note_native_only(process->profile, error_message(), NULL);
    uint64_t eval = code ? binary.eval.address + mapping->bias : 0;
    if (eval < mapping->start || eval >= mapping->end)
        return 0;
    if (!process->captures)
        return note_native_only(process->profile, "its frames need copies of the stack",
                                "leave out --call-graph");
    const char *name = basename(image->path);
    bool is_own = strncmp(name, "python", 6) == 0 || strncmp(name, "libpython", 9) == 0;
    struct python model = {.binary = binary,
                           .text = {image->module, eval, binary.eval.size, !is_own},
                           .text_start = mapping->start,
                           .text_size = mapping->end - mapping->start,
                           .reader.runtime = binary.runtime + mapping->bias};
    return inherit(state, &model, process);
}

static int read_still_thread(void *state, pid_t tid, uint64_t *time)
{
    struct python *python = state;
    free(TAKE(python->still));
    if (!python->is_refused)
        TRY(read_stack(python, tid, &python->still));
    *time = clock_now_ns();
    if (python->still)
        python->still->capture.time = *time;
    return 0;
}

/* Returns the library's place in `condition_waits`. */
static int find_condition_waits(struct python *python, const struct mapping *mapping)
{
    vec_each(known, &python->condition_waits)
        if (known->library == mapping->id)
            return (int)(known - python->condition_waits.items);
    struct condition_waits found = {.library = mapping->id};
    module_find_export(mapping->module, "pthread_cond_timedwait", &found.functions[0]);
    module_find_export(mapping->module, "pthread_cond_wait", &found.functions[1]);
    return vec_push(&python->condition_waits, found);
}

/* The interpreter's locks are semaphores. Only for the GIL does it wait on a condition variable. */
static int is_gil_wait(struct python *python, const struct path_step *step)
{
    const struct mapping *mapping = step->walked ? step->walked->mapping : NULL;
    if (!mapping || !mapping->module || python->text.holds_program ||
        step_is_interpreter(&python->text, step) || !step_is_interpreter(&python->text, step - 1))
        return false;
    int place = TRY(find_condition_waits(python, mapping));
    const struct condition_waits *waits = &python->condition_waits.items[place];
    uint64_t address = step->walked->address - mapping->bias;
    for (size_t i = 0; i < COUNT_OF(waits->functions); i++)
        if (address - waits->functions[i].address < waits->functions[i].size)
            return true;
    return false;
}

/* Whether a native frame is left out as part of the interpreter. From 3.11, a call of the
 * interpreter's loop that has callees but no Python frames is kept, because it belongs to another
 * interpreter or greenlet. Generated code between two frames of the interpreter is a trampoline of
 * -X perf, and is left out. */
static bool is_folded(const struct python *python, const struct path_steps *steps, size_t index)
{
    const struct python_text *text = &python->text;
    const struct path_step *step = &steps->items[index];
    bool is_leaf = index + 1 == steps->count;
    if (!index)
        return steps->is_truncated && step_is_interpreter(text, step) && !text->holds_program;
    if (step_is_eval(text, step))
        return is_leaf || python->binary.layout.minor < 11;
    if (step_is_interpreter(text, step))
        return !text->holds_program;
    return !is_leaf && step->walked && step->walked->mapping &&
           step->walked->mapping->kind == MAPPING_JIT && step_is_interpreter(text, step - 1) &&
           step_is_interpreter(text, step + 1);
}

static int add_marker(struct python *python, const char *name, uint32_t *frame)
{
    if (!*frame)
        *frame = TRY(profile_add_marker(python->process.profile, name));
    return vec_push(&python->rewritten, (struct path_step){NULL, *frame});
}

/* Without Python frames, nothing is folded. */
static int merge(struct python *python, const struct path_steps *steps,
                 const struct python_stack *stack)
{
    size_t left = stack ? stack->count : 0;
    bool folds = left;
    for (size_t i = 0; i < steps->count; i++) {
        bool is_replaced = false;
        for (; left && python->positions.items[left - 1].step == i; left--) {
            int frame =
                TRY(python_names_find(&python->names, &python->process, python->binary.layout.minor,
                                      &stack->frames[left - 1]));
            TRY(vec_push(&python->rewritten, (struct path_step){NULL, frame}));
            is_replaced |= python->positions.items[left - 1].replaces;
        }
        if (i && TRY(is_gil_wait(python, &steps->items[i])))
            TRY(add_marker(python, GIL_WAIT, &python->gil_wait_frame));
        if (!is_replaced && !(folds && is_folded(python, steps, i)))
            TRY(vec_push(&python->rewritten, steps->items[i]));
    }
    return 0;
}

static struct python_stack *take_stack(struct python *python, struct path_steps *steps,
                                       uint64_t time)
{
    if (python->still && python->still->capture.time == time)
        return TAKE(python->still);
    struct captures *captures = python->process.captures;
    const struct walk_frame *leaf = vec_last(steps)->walked;
    steps->outcome.had_chance = leaf && captures_cover(captures, python->process.pid, time);
    struct capture *taken =
        steps->outcome.had_chance ? captures_take(captures, time, leaf->sp) : NULL;
    steps->outcome.stands_for = taken ? taken->stands_for : 0;
    return (struct python_stack *)taken;
}

static int rewrite(void *state, struct path_steps *steps, uint64_t time)
{
    struct python *python = state;
    if (python->is_refused) {
        unsubscribe(python);
        return 0;
    }
    bool is_in_interpreter = false, is_in_eval = false;
    for (size_t i = 0; i < steps->count; i++) {
        is_in_interpreter |= step_is_interpreter(&python->text, &steps->items[i]);
        is_in_eval |= step_is_eval(&python->text, &steps->items[i]);
    }
    if (!is_in_interpreter && !steps->is_truncated)
        return 0;
    AUTO_FREE struct python_stack *stack = take_stack(python, steps, time);
    TRY(vec_reserve(&python->positions, stack ? stack->count : 0));
    bool fits = stack && stack->is_sound &&
                python_interleave(&python->text, steps, stack, python->positions.items);
    steps->outcome.is_incomplete = (stack && !fits) || (is_in_eval && !(stack && stack->count));
    python->rewritten.count = 0;
    if (steps->outcome.is_incomplete)
        TRY(add_marker(python, NOT_READ, &python->not_read_frame));
    TRY(merge(python, steps, fits ? stack : NULL));
    return vec_assign(steps, &python->rewritten);
}

static int finish(void *state)
{
    const struct python *python = state;
    if (!python->is_refused)
        return 0;
    return note_native_only(
        python->process.profile, "ptk may not read the process's memory",
        "let ptk start the program, or run ptk as root; attaching needs "
        "kernel.yama.ptrace_scope 0, and a container must allow process_vm_readv");
}

const struct frame_provider python_provider = {.see_image = see_image,
                                               .inherit = inherit,
                                               .read_still_thread = read_still_thread,
                                               .rewrite = rewrite,
                                               .finish = finish,
                                               .destroy = destroy};
