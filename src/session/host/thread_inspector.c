#include "session/host/thread_inspector.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "base/interner.h"

static void close_files(struct thread_files *files)
{
    for (size_t i = 0; files->identity && i < PROC_FILE_COUNT; i++)
        cleanup_close(&files->fds[i]);
    files->identity = 0;
}

void thread_inspector_deinit(struct thread_inspector *inspector)
{
    for (size_t i = 0; i < COUNT_OF(inspector->recent); i++)
        close_files(&inspector->recent[i]);
}

static const struct thread_files *open_files(struct thread_inspector *inspector,
                                             struct thread_handle thread, bool with_kernel_stack)
{
    static const char *const names[PROC_FILE_COUNT] = {"stat", "syscall", "wchan", "stack", "io"};
    struct thread_files *files = &inspector->recent[thread.slot % COUNT_OF(inspector->recent)];
    uint64_t identity = pair_key(thread.tid, thread.identity);
    if (files->identity == identity)
        return files;
    close_files(files);
    files->identity = identity;
    for (size_t i = 0; i < PROC_FILE_COUNT; i++) {
        char path[64];
        snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", thread.tid, thread.tid, names[i]);
        files->fds[i] =
            i != PROC_STACK || with_kernel_stack ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    }
    return files;
}

static bool read_anew(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? 0 : pread(fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

/* Compilers add suffixes such as ".constprop.0", and the stack file "+0x1f/0x80". */
static void add_function(struct thread_look *look, char *name)
{
    name[strcspn(name, ".+")] = '\0';
    if (name[0] && name[0] != '0' && look->kernel_depth < COUNT_OF(look->kernel_functions))
        look->kernel_functions[look->kernel_depth++] = name;
}

static void read_kernel_functions(const struct thread_files *files, struct thread_look *look)
{
    look->kernel_depth = 0;
    read_anew(files->fds[PROC_STACK], look->text, sizeof(look->text));
    for (char *rest = look->text, *line; (line = strtok_r(rest, "\n", &rest));)
        if (strchr(line, ' '))
            add_function(look, strchr(line, ' ') + 1);
    if (!look->kernel_depth && read_anew(files->fds[PROC_WCHAN], look->text, sizeof(look->text)))
        add_function(look, look->text);
}

/* The line is "running", or the call's number (-1 in a page fault) and arguments, then sp and pc.
 */
static bool parse_system_call(const char *line, struct thread_look *look)
{
    const char *pc = strrchr(line, ' ');
    const char *sp = pc ? memrchr(line, ' ', pc - line) : NULL;
    if (!sp)
        return false;
    char *rest;
    look->system_call = strtol(line, &rest, 10);
    for (size_t i = 0; i < COUNT_OF(look->arguments); i++)
        look->arguments[i] = strtoull(rest, &rest, 16);
    registers_from_sp_pc(strtoull(sp, NULL, 16), strtoull(pc, NULL, 16), &look->registers);
    /* A condition variable takes turns between two futexes that lie side by side. */
    uint64_t first = look->system_call == SYS_futex ? look->arguments[0] / 8 : look->arguments[0];
    look->place = hash_mix(hash_mix(look->system_call, first), hash_bytes(sp, strcspn(sp, "\n")));
    return true;
}

uint64_t thread_inspector_glance(pid_t tid)
{
    char line[256];
    struct thread_look look;
    return file_read_text(line, sizeof(line), "/proc/%d/syscall", tid) > 0 &&
                   parse_system_call(line, &look)
               ? look.place
               : 0;
}

bool thread_inspector_look(struct thread_inspector *inspector, struct thread_handle thread,
                           bool with_kernel_stack, struct thread_look *look)
{
    const struct thread_files *files = open_files(inspector, thread, with_kernel_stack);
    char line[256];
    read_anew(files->fds[PROC_STAT], line, sizeof(line));
    const char *name_end = strrchr(line, ')');
    look->state = name_end && name_end[1] ? name_end[2] : 'X';
    if (strchr("RZX", look->state))
        return false;
    look->system_call = -1;
    look->place = 0;
    /* Without the right to trace the thread, the kind of wait can still be had. */
    look->has_registers = read_anew(files->fds[PROC_SYSCALL], line, sizeof(line));
    if (look->has_registers && !parse_system_call(line, look))
        return false;
    read_kernel_functions(files, look);
    return true;
}

bool thread_inspector_bytes_fetched(struct thread_inspector *inspector, struct thread_handle thread,
                                    uint64_t *bytes)
{
    static const char key[] = "\nread_bytes:";
    char text[256];
    read_anew(open_files(inspector, thread, false)->fds[PROC_IO], text, sizeof(text));
    const char *line = strstr(text, key);
    if (line)
        *bytes = strtoull(line + strlen(key), NULL, 10);
    return line;
}
