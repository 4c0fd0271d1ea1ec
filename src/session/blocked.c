#include "session/blocked.h"

#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/syscalls.h"
#include "session/live_stack.h"
#include "session/procfs.h"
#include "session/wait_kinds.h"

enum {
    MOST_KERNEL_FRAMES = 64
};

struct kernel_place {
    char text[4096];
    const char *functions[MOST_KERNEL_FRAMES]; /* innermost first */
    size_t count;
};

/* Compilers add suffixes such as ".constprop.0", and the stack file "+0x1f/0x80". */
static void add_function(struct kernel_place *place, char *name)
{
    name[strcspn(name, ".+")] = '\0';
    if (name[0] && name[0] != '0' && place->count < MOST_KERNEL_FRAMES)
        place->functions[place->count++] = name;
}

static void read_kernel_place(pid_t tid, bool whole_stack, struct kernel_place *place)
{
    place->count = 0;
    if (whole_stack && file_read_text(place->text, sizeof(place->text), "/proc/%d/stack", tid) > 0)
        for (char *rest = place->text, *line; (line = strtok_r(rest, "\n", &rest));)
            if (strchr(line, ' '))
                add_function(place, strchr(line, ' ') + 1);
    if (!place->count &&
        file_read_text(place->text, sizeof(place->text), "/proc/%d/wchan", tid) > 0)
        add_function(place, place->text);
}

/* The line is "running", or the call's number (-1 in a page fault) and arguments, then sp and pc.
 */
static bool parse_system_call(const char *line, long *number, struct registers *registers)
{
    const char *pc = strrchr(line, ' ');
    const char *sp = pc ? memrchr(line, ' ', pc - line) : NULL;
    if (!sp)
        return false;
    *number = strtol(line, NULL, 10);
    arch_registers_from_sp_pc(strtoull(sp, NULL, 16), strtoull(pc, NULL, 16), registers);
    return true;
}

static int add_kernel_place(struct stacks *stacks, int stack, const struct kernel_place *place,
                            long system_call)
{
    struct profile *profile = stacks->profile;
    if (stacks->no_kernel)
        return stack;
    if (!place->count && system_call >= 0) {
        char name[64];
        if (syscall_name(system_call))
            snprintf(name, sizeof(name), "[system call %s]", syscall_name(system_call));
        else
            snprintf(name, sizeof(name), "[system call %ld]", system_call);
        return stacks_add_marker(stacks, stack, name);
    }
    for (size_t i = place->count; i--;) {
        int function = TRY(profile_add_string(profile, place->functions[i]));
        int frame = TRY(profile_add_named_frame(profile, stacks->images->kernel, function));
        stack = TRY(profile_add_stack(profile, stack, frame));
    }
    return stack;
}

int blocked_inspect(struct stacks *stacks, const struct task *task, bool with_kernel_stack,
                    struct call_path *path, enum thread_state *state)
{
    char line[256];
    long system_call = -1;
    struct registers registers;
    /* Without the right to trace the thread, the kind of wait can still be had. */
    bool has_registers = file_read_text(line, sizeof(line), "/proc/%d/syscall", task->tid) > 0;
    if (has_registers && !parse_system_call(line, &system_call, &registers))
        return false;
    struct thread_status status;
    if (procfs_thread_status(task->tid, &status) < 0 || strchr("RZX", status.state))
        return false;
    struct kernel_place place;
    read_kernel_place(task->tid, with_kernel_stack, &place);
    *state = wait_kind_from_proc(status.state, place.count ? place.functions[0] : "");

    if (!has_registers || !stacks->walker) {
        *path = (struct call_path){TRY(stacks_add_marker(stacks, 0, NO_STACK)), END_NOT_WALKED};
    } else if (!registers_pc(&registers)) {
        *path = (struct call_path){0, END_KERNEL_ONLY};
    } else {
        size_t depth;
        TRY(live_stack_walk(stacks, task, &registers, &depth));
        TRY(stacks_add_walk(stacks, task->process, clock_now_ns(), path));
    }
    path->stack = TRY(add_kernel_place(stacks, (int)path->stack, &place, system_call));
    return true;
}
