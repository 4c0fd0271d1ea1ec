#include "session/pipeline/sample_walk.h"

#include <string.h>

#include "base/clock.h"
#include "base/prefetch.h"

static int take_leaf(struct walk *walk, const struct space *space, uint64_t address,
                     enum stack_end end)
{
    walk->end = end;
    return vec_push(&walk->frames, (struct walk_frame){address, space_find(space, address), 0, 0});
}

/* Until an exec is through, the registers are those of the program that is gone. The exec's record
 * comes a little late, so any two signs of it are enough. */
static bool is_inside_exec(const struct program *program, const struct record_sample *sample,
                           uint64_t pc)
{
    int signs = (sample->has_stack_copy && !sample->stack_size) +
                !space_find(program_space(program), pc) + program_is_loading(program);
    return sample->mode == MODE_KERNEL && signs >= 2;
}

int sample_walk(const struct walk_method *method, const struct host *host,
                const struct program *program, const struct record_sample *sample, uint64_t time,
                struct walk *walk)
{
    walk->frames.count = 0;
    walk->end =
        sample->has_call_graph && sample->mode != MODE_GUEST ? END_KERNEL_ONLY : END_NOT_WALKED;
    bool has_copy = sample->has_stack_copy && sample->registers && method->walker;
    if (!program || sample->mode == MODE_GUEST ||
        (sample->mode == MODE_KERNEL && !has_copy && !sample->user_depth))
        return 0;
    const struct space *space = program_space(program);
    if (!has_copy && !sample->user_depth)
        return take_leaf(walk, space, sample->ip, END_NOT_WALKED);

    struct registers registers;
    registers.isa = sample->width == REGISTERS_32 ? NULL : host->isa;
    registers.known = registers.pc = 0;
    if (host->isa && sample->registers)
        registers_from_sample(host->isa, sample->register_mask, sample->registers, &registers);
    uint64_t pc = registers.pc ?: sample->user_depth ? sample->user_chain[0] : sample->ip;
    if (is_inside_exec(program, sample, pc))
        return 0;
    struct stack_memory memory = {.bytes = sample->stack,
                                  .size = sample->stack_size,
                                  .is_full = sample->stack_is_full,
                                  .time = time};
    struct walk_input input = {
        .space = space,
        .registers = &registers,
        .memory = &memory,
        .chain = sample->user_chain,
        .chain_length = sample->user_depth,
        .chain_is_full = sample->kernel_depth + sample->user_depth >= method->max_chain,
        .jit_rules = method->is_out_of_turn ? NULL : program_jit_rules(program),
    };
    if (!has_copy)
        return walk_kernel_chain(&input, walk);
    if (sample->width != REGISTERS_64 || !host->isa)
        return take_leaf(walk, space, pc, END_FOREIGN_ABI);
    if (!registers.pc || !registers_have(&registers, host->isa->sp))
        return take_leaf(walk, space, pc, END_NO_REGISTER);
    memory.base = registers_sp(&registers);
    if (!method->is_out_of_turn)
        walk_prefetch(&memory, walk);
    TRY(method->walker(&input, walk));
    return program_label_frames(program, &input, walk);
}

void sample_prefetch_registers(const struct record_sample *sample)
{
    if (sample->registers)
        prefetch_bytes(sample->registers,
                       __builtin_popcountll(sample->register_mask) * sizeof(uint64_t) + CACHE_LINE);
}

void sample_prefetch_stack(const struct host *host, const struct record_sample *sample,
                           const struct walk *latest)
{
    enum {
        INNER_BYTES = 1024
    };
    uint64_t sp_bit = host->isa ? 1ULL << host->isa->sample_bits[host->isa->sp] : 0;
    if (!sample->registers || !(sample->register_mask & sp_bit))
        return;
    prefetch_bytes(sample->stack, MIN(sample->stack_size, INNER_BYTES));
    uint64_t sp = sample->registers[__builtin_popcountll(sample->register_mask & (sp_bit - 1))];
    walk_prefetch(&(struct stack_memory){sp, sample->stack, .size = sample->stack_size}, latest);
}

bool walk_needs_its_turn(const struct program *program, const struct walk *walk)
{
    for (size_t i = 0; program_jit_rules(program) && i < walk->frames.count; i++) {
        const struct mapping *mapping = walk->frames.items[i].mapping;
        if (mapping && mapping->kind == MAPPING_JIT)
            return true;
    }
    return program_is_read_late(program);
}

/* Most stacks fit in one window, and a short read keeps a blocked thread's chance to wake small. */
enum {
    WINDOW_SIZE = 16 * 1024
};

struct window {
    const struct host_threads *threads;
    pid_t tid;
    uint64_t start, highest, last_read;
    size_t size;
    uint8_t bytes[WINDOW_SIZE];
};

static bool read_word(void *context, uint64_t address, uint64_t *value)
{
    /* Saved registers lie just below the return address, and may be read after it. */
    enum {
        LOOK_BACK = 256
    };
    struct window *window = context;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t offset = address - window->start;
        if (offset < window->size && window->size - offset >= sizeof(*value)) {
            memcpy(value, window->bytes + offset, sizeof(*value));
            window->highest = MAX(window->highest, address);
            return true;
        }
        window->start = attempt ? address : address - LOOK_BACK;
        window->size =
            window->threads->read_memory(window->tid, window->start, WINDOW_SIZE, window->bytes);
        window->last_read = clock_now_ns();
    }
    return false;
}

int memory_walk(const struct host *host, const struct program *program, pid_t tid,
                const struct registers *registers, struct walk *walk, struct memory_walk *result)
{
    struct window window;
    window.threads = host->threads;
    window.tid = tid;
    window.start = window.highest = registers_sp(registers);
    window.size = 0;
    window.last_read = clock_now_ns();
    struct stack_memory memory = {
        .base = window.start, .read = read_word, .context = &window, .time = window.last_read};
    struct walk_input input = {.space = program_space(program),
                               .registers = registers,
                               .memory = &memory,
                               .jit_rules = program_jit_rules(program)};
    TRY(walk_dwarf(&input, walk));
    TRY(program_label_frames(program, &input, walk));
    *result = (struct memory_walk){window.highest - registers_sp(registers), window.last_read};
    return program_read_still_thread(program, tid, &result->ended);
}
