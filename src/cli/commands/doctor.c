/* ptk doctor: what works on this machine for this user. Each thing is tried, never inferred from a
 * setting, since kernels, containers and security modules all have their say. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/units.h"
#include "cli/doctor/verify_output.h"
#include "cli/messages.h"
#include "cli/options/options.h"
#include "cli/report/json.h"
#include "pmu/machine/machine.h"
#include "pmu/machine/trial.h"
#include "unwind/symbols/symbolizer.h"

struct settings {
    bool json, verify;
};

enum {
    AMPLE_RING = 1 << 20 /* sixteen samples with the largest copy of the stack */
};

/* A check returns one of these, or a negative code for NO. Unless all is well, it leaves the cause
 * and the remedy as the error. */
enum outcome {
    YES,
    LIMITED,
    NO,
};

static int check_sampling(void)
{
    TRY(trial_sampling("cpu-clock"));
    int status = trial_sampling("cycles");
    if (status != -ENODATA)
        return YES;
    error_write("'cycles' opens but gives no samples");
    error_write_remedy("use -e cpu-clock");
    return LIMITED;
}

static int check_kernel_symbols(void)
{
    struct symbolizer *symbolizer;
    TRY(symbolizer_open_kernel(false, &symbolizer));
    symbolizer_destroy(symbolizer);
    return YES;
}

static int check_locked_memory(void)
{
    size_t size;
    TRY(trial_locked_memory(AMPLE_RING, &size));
    if (size == AMPLE_RING)
        return YES;
    error_write("only %s can be locked for each CPU, so samples may be lost",
                format_bytes(size).text);
    error_write_remedy("raise 'ulimit -l' (in Docker, --ulimit memlock=-1), or use a smaller copy: "
                       "--call-graph dwarf,16384");
    return LIMITED;
}

static int seize(pid_t target)
{
    return ptrace(PTRACE_SEIZE, target, NULL, NULL) < 0 ? errno : 0;
}

/* The same from a new process, which is no ancestor of the target. */
static int seize_as_stranger(pid_t target)
{
    pid_t tracer = fork();
    if (tracer == 0)
        _exit(seize(target));
    int status;
    if (tracer < 0 || waitpid(tracer, &status, 0) < 0)
        return error_errno("cannot start a process");
    return WIFEXITED(status) ? WEXITSTATUS(status) : ENOSYS;
}

/* Returns zero or the errno that `attach` meets on a child that does nothing. */
static int try_on_child(int (*attach)(pid_t))
{
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return error_errno("cannot make a pipe");
    pid_t child = fork();
    if (child == 0) {
        char byte;
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &byte, 1));
    }
    int result = child < 0 ? error_errno("cannot start a process") : attach(child);
    close(lifeline[0]);
    close(lifeline[1]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return result;
}

static int check_ptrace(void)
{
    int number = TRY(try_on_child(seize_as_stranger));
    if (!number)
        return YES;
    /* A filter that killed the tracer would kill us too. */
    bool allows_children = number != ENOSYS && TRY(try_on_child(seize)) == 0;
    long long scope = 0;
    file_read_number(&scope, "/proc/sys/kernel/yama/ptrace_scope");
    error_write("%s: %s",
                allows_children ? "only commands that ptk starts can be traced"
                                : "ptrace is refused",
                strerror(number));
    if (scope > (allows_children ? 0 : 1))
        error_write_remedy("kernel.yama.ptrace_scope is %lld: %s", scope,
                           scope > 2 ? "only a reboot lowers it"
                                     : "run ptk as root, or set it to 0");
    else
        error_write_remedy("start the container with --cap-add SYS_PTRACE, or allow ptrace in the "
                           "seccomp profile or security policy");
    return allows_children ? LIMITED : NO;
}

static int check_libc_symbols(void)
{
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map;
    if (!libc || dlinfo(libc, RTLD_DI_LINKMAP, &map) < 0)
        return error_set(ENOENT, "cannot find " LIBC_SO);
    AUTO_CLOSE int fd = file_open_regular("%s", map->l_name);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(TRY(fd), ELF_C_READ_MMAP, NULL);
    if (!elf)
        return error_set(EINVAL, "cannot read %s: %s", map->l_name, elf_errmsg(-1));
    bool has_symbols = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        has_symbols |= elf64_getshdr(section) && elf64_getshdr(section)->sh_type == SHT_SYMTAB;
    AUTO_CLOSE int debug = debug_file_open(elf, map->l_name, -1, NULL);
    elf_end(elf);
    if (debug >= 0 || has_symbols)
        return YES;
    error_write("%s is stripped, so its inner functions have no names", map->l_name);
    return error_remedy(ENOENT, "install libc6-dbg (Debian) or glibc-debuginfo (Fedora)");
}

static int check_valgrind(void)
{
    char *const words[] = {"valgrind", "--tool=cachegrind", "--help", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t pid;
    int number =
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (!number)
        number = posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    if (!number)
        number = posix_spawnp(&pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    int status;
    if (!number && waitpid(pid, &status, 0) == pid && status == 0)
        return YES;
    error_write(number ? "valgrind is not on the PATH" : "valgrind cannot start cachegrind");
    return error_remedy(ENOENT, "install the package valgrind");
}

static const struct check {
    const char *key, *title, *purpose;
    int (*run)(void);
} checks[] = {
    {"sampling", "Sampling", "ptk record", check_sampling},
    {"counters", "Hardware counters", "cycles, instructions and cache misses", trial_counting},
    {"kernel_stacks", "Kernel stacks", "time in system calls and faults", trial_kernel_stacks},
    {"kernel_symbols", "Kernel symbols", "naming kernel frames", check_kernel_symbols},
    {"switch_records", "Switch records", "time spent waiting", trial_switch_records},
    {"tracepoints", "Tracepoints", "events such as sched:sched_switch", trial_tracepoints},
    {"system_wide", "System-wide", "-a, -C and -G", trial_system_wide},
    {"locked_memory", "Locked memory", "deep stacks at a high rate", check_locked_memory},
    {"ptrace", "ptrace", "reading the stacks of running processes", check_ptrace},
    {"libc_symbols", "Symbols of libc", "naming its inner functions", check_libc_symbols},
    {"valgrind", "Valgrind", "ptk stat --simulate", check_valgrind},
};

static const char *const outcome_words[] = {[YES] = "yes", [LIMITED] = "limited", [NO] = "no"};

static enum outcome run_check(const struct check *check)
{
    int outcome = check->run();
    return outcome < 0 ? NO : (enum outcome)outcome;
}

/* `verified` is empty without --verify. */
static int print_json(json_t *machine, const struct verify_results *verified)
{
    json_t *results = json_array();
    for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++) {
        enum outcome outcome = run_check(check);
        json_push(&results,
                  json_pack("{ss ss so so}", "name", check->key, "status", outcome_words[outcome],
                            "reason", json_text_or_null(outcome == YES ? "" : error_message()),
                            "remedy",
                            json_text_or_null(outcome == YES ? "" : error_remedy_text())));
    }
    return json_print(stdout, json_pack("{si so so sO}", "version", 1, "checks", results, "verify",
                                        verified->count ? verify_json(verified) : json_null(),
                                        "machine", machine));
}

static void print_fact(const char *format, const json_t *machine, const char *key)
{
    const json_t *value = json_object_get(machine, key);
    if (json_is_null(value))
        return;
    char number[32];
    snprintf(number, sizeof(number), "%lld", json_integer_value(value));
    printf(format, json_is_string(value) ? json_string_value(value) : number);
}

static void print_machine(const json_t *machine)
{
    print_fact("%s", machine, "cpu_model");
    print_fact(", %s online", machine, "cpus");
    print_fact(", hypervisor %s", machine, "hypervisor");
    print_fact(", governor %s", machine, "governor");
    print_fact("\nLinux %s", machine, "kernel");
    print_fact(" on %s", machine, "architecture");
    print_fact(", perf_event_paranoid %s", machine, "paranoid");
    printf(", uid %u\n\n", (unsigned)geteuid());
}

static void print_check(const struct check *check)
{
    static const char *const colours[] = {
        [YES] = "\033[32m", [LIMITED] = "\033[33m", [NO] = "\033[31m"};
    enum outcome outcome = run_check(check);
    bool has_colour = wants_colour(stdout);
    printf("%-19s%s%-9s%s", check->title, has_colour ? colours[outcome] : "",
           outcome_words[outcome], has_colour ? "\033[m" : "");
    printf("for %s\n", check->purpose);
    const char *lines[] = {error_message(), error_remedy_text()};
    for (size_t i = 0; outcome != YES && i < COUNT_OF(lines) && lines[i][0]; i++) {
        fputs(i ? "    remedy: " : "    cause:  ", stdout);
        text_write(stdout, TEXT_PLAIN, lines[i]);
        putchar('\n');
    }
}

static void print_text(const json_t *machine, const struct verify_results *verified)
{
    print_machine(machine);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        print_check(&checks[i]);
    if (verified->count)
        verify_print(verified);
}

static int run(void *context, char **operands)
{
    const struct settings *settings = context;
    if (operands[0])
        return error_set(EUSAGE, "doctor takes no operand such as '%s'", operands[0]);
    /* Where the parent ignores it, children's statuses would be lost. */
    signal(SIGCHLD, SIG_DFL);
    CLEANUP(cleanup_json) json_t *machine = machine_facts();
    if (!machine)
        return error_no_memory();
    AUTO_VEC struct verify_results verified = {0};
    if (settings->verify)
        TRY(verify_run(&verified));
    if (settings->json)
        TRY(print_json(machine, &verified));
    else
        print_text(machine, &verified);
    return verify_count(&verified, VERIFY_FAILED) ? EXIT_FAILURE : 0;
}

static const struct option_spec options[] = {
    {0, "json", NULL, "print JSON, with all the facts of the machine", option_flag,
     offsetof(struct settings, json)},
    {0, "verify", NULL,
     "also check the hardware counters against known answers; exit 1 if one is wrong", option_flag,
     offsetof(struct settings, verify)},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[OPTIONS]",
    .summary = "Show what works on this machine for you, and the remedy for what does not",
    .details = "It tries each thing on processes of its own, and changes no setting.\n",
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
