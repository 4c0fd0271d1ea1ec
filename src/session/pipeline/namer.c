#include "session/pipeline/namer.h"

#include <malloc.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "model/facts.h"
#include "session/target/own_threads.h"
#include "unwind/symbols/store.h"

/* A module stays on one worker, since a symbolizer is not thread-safe. With two, one large
 * module does not hold up the rest. */
enum {
    WORKER_COUNT = 2,
    BATCH_SIZE = 64,
    WORTH_A_WAKE_UP = 512, /* jobs */
    /* What DWARF is taken to need: this, plus twice the binary's size up to a limit. */
    ROOM_FOR_DWARF = 48 << 20,
    MOST_ROOM_FOR_SIZE = 128 << 20,
    DESCRIPTORS_TO_OPEN = 4, /* to look for a debug file, and to hold it */
};
/* A batch that takes longer may be waiting for a server or a disk, and no longer holds the turn. */
#define LONGEST_TURN (500 * NS_PER_MS)
/* A worker wakes with cold caches, so a few jobs are gathered for this long. Not so while they are
 * costly, since what is gathered when the target ends delays the profile. Nor while a module is
 * new, since a short program would lose most of its names if it were then overwritten. */
#define GATHERING_TIME (200 * NS_PER_MS)
#define COSTLY_WORK (2 * NS_PER_MS)

struct module_names {
    const struct image *image;
    struct worker *worker;
    size_t outstanding, handed_over; /* jobs */
    bool is_urgent;                  /* its file is to be closed, so its jobs are not delayed */
    /* While it has jobs that were handed over, only its worker touches the rest. */
    struct symbolizer *symbolizer;
    bool failed, lacked_descriptors;
    char *problem, *remedy;
};

struct job {
    struct module_names *names;
    uint64_t address;
    uint32_t frame;
    struct symbol_chain chain;
};

struct job_list {
    struct job *items;
    size_t count, capacity;
};

struct worker {
    struct namer *namer;
    pthread_t thread;
    pthread_cond_t work_came;
    bool started;
    struct job_list gathered; /* not handed over yet */
    uint64_t due;             /* when `gathered` is to be handed over */
    uint64_t newest_module;   /* when it came */
    struct job_list waiting;  /* under the lock */
    uint64_t busy_since;      /* under the lock; 0 between batches */
    uint64_t worked;          /* under the lock; ns since the last hand-over */
};

struct namer {
    struct profile *profile;
    const struct host *host;
    const struct symbolizer_options *options;
    struct symbolizer_options without_dwarf;
    uint64_t (*_Atomic room)(void);
    _Atomic bool has_skipped_dwarf;
    bool delays_names, drops_symbols;
    VEC(struct module_names *) modules; /* by module */
    VEC(bool) pending;                  /* by frame */
    size_t outstanding, modules_seen;
    struct worker workers[WORKER_COUNT];

    pthread_mutex_t lock;
    pthread_cond_t work_done;
    struct job_list answered;
    bool ending, out_of_memory;
    /* With two CPUs, a second busy worker would take the target's, so they take turns unless
     * awaited.
     */
    bool has_few_cpus, is_awaited;
    struct worker *turn;
};

static void job_list_deinit(struct job_list *jobs)
{
    vec_each(job, jobs)
        vec_deinit(&job->chain);
    vec_deinit(jobs);
}

static int fail_module(struct module_names *names, const char *problem, const char *remedy)
{
    names->failed = true;
    names->problem = strdup(problem);
    names->remedy = strdup(remedy);
    return names->problem && names->remedy ? 0 : -ENOMEM;
}

static const struct symbolizer_options *affordable_options(struct namer *namer,
                                                           const struct image *image)
{
    uint64_t (*room)(void) = namer->room;
    struct stat file;
    if (!room || !namer->options->inlines || fstat(image->fd, &file) < 0 ||
        room() >= ROOM_FOR_DWARF + (uint64_t)MIN(2 * file.st_size, MOST_ROOM_FOR_SIZE))
        return namer->options;
    namer->has_skipped_dwarf = true;
    return &namer->without_dwarf;
}

static int open_module(struct namer *namer, struct module_names *names)
{
    const struct symbolizer_options *options = affordable_options(namer, names->image);
    const struct image *image = names->image;
    struct symbolizer **out = &names->symbolizer;
    names->lacked_descriptors = image_check_descriptors(DESCRIPTORS_TO_OPEN) < 0;
    if (names->lacked_descriptors)
        return fail_module(names, error_message(), error_remedy_text());
    int code = image->kind == IMAGE_KERNEL ? namer->host->open_kernel_symbols(namer->host, out)
               : image->kind == IMAGE_OWN_VDSO
                   ? symbolizer_open_vdso(options, out)
                   : symbolizer_open_elf(image->fd, image->path, image->root, options, out);
    return code < 0 && code != -ENOMEM ? fail_module(names, error_message(), error_remedy_text())
                                       : code;
}

static int do_job(struct namer *namer, struct job *job)
{
    struct module_names *names = job->names;
    if (!names->failed && !names->symbolizer)
        TRY(open_module(namer, names));
    return names->failed ? 0 : symbolizer_lookup(names->symbolizer, job->address, 0, &job->chain);
}

static int do_batch(struct namer *namer, struct job *jobs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(do_job(namer, &jobs[i]));
    for (size_t i = 0; i < count; i++) {
        struct module_names *names = jobs[i].names;
        if (!names->failed && (!i || names != jobs[i - 1].names) && image_has_changed(names->image))
            TRY(fail_module(names, "its file was overwritten during the run",
                            "install a new build under another name, and rename it into place"));
        if (names->failed)
            jobs[i].chain.count = 0;
    }
    return 0;
}

static bool may_work(const struct namer *namer, const struct worker *worker)
{
    bool takes_turns = namer->has_few_cpus && !namer->is_awaited;
    const struct worker *turn = namer->turn;
    return worker->waiting.count &&
           (!takes_turns || !turn || turn == worker ||
            (turn->busy_since && clock_now_ns() - turn->busy_since > LONGEST_TURN));
}

static void pass_turn(struct namer *namer, const struct worker *worker)
{
    struct worker *next = &namer->workers[(worker - namer->workers + 1) % WORKER_COUNT];
    namer->turn = next->waiting.count ? next : NULL;
    if (namer->turn)
        pthread_cond_signal(&next->work_came);
}

static void *run_worker(void *context)
{
    struct worker *worker = context;
    struct namer *namer = worker->namer;
    pthread_setname_np(pthread_self(), OWN_THREAD_NAME("names"));
    /* A batch thread does not preempt the target or the reader when it wakes. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_mutex_lock(&namer->lock);
    while (!namer->ending) {
        if (!may_work(namer, worker)) {
            pthread_cond_signal(&namer->work_done);
            pthread_cond_wait(&worker->work_came, &namer->lock);
            continue;
        }
        namer->turn = worker;
        worker->busy_since = clock_now_ns();
        struct job jobs[BATCH_SIZE];
        size_t count = MIN(worker->waiting.count, BATCH_SIZE);
        worker->waiting.count -= count;
        memcpy(jobs, &worker->waiting.items[worker->waiting.count], count * sizeof(*jobs));
        pthread_mutex_unlock(&namer->lock);
        int code = do_batch(namer, jobs, count);
        pthread_mutex_lock(&namer->lock);
        for (size_t i = 0; i < count; i++) {
            if (code < 0 || vec_push(&namer->answered, jobs[i]) < 0) {
                vec_deinit(&jobs[i].chain);
                namer->out_of_memory = true;
            }
        }
        worker->worked += clock_now_ns() - EXCHANGE(worker->busy_since, 0);
        pass_turn(namer, worker);
    }
    pthread_mutex_unlock(&namer->lock);
    return NULL;
}

static int start_worker(struct namer *namer, struct worker *worker)
{
    *worker = (struct worker){.namer = namer, .work_came = PTHREAD_COND_INITIALIZER};
    TRY(own_thread_start(run_worker, worker, &worker->thread));
    worker->started = true;
    return 0;
}

DEFINE_CLEANUP(namer)

int namer_create(struct profile *profile, const struct host *host,
                 const struct symbolizer_options *options, struct namer **namer)
{
    CLEANUP(cleanup_namer) struct namer *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct namer){
        .profile = profile, .host = host, .options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&created->work_done, &monotonic);
    created->without_dwarf = *options;
    created->without_dwarf.inlines = false;
    cpu_set_t cpus;
    created->has_few_cpus =
        sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && CPU_COUNT(&cpus) <= WORKER_COUNT;
    for (size_t i = 0; i < WORKER_COUNT; i++)
        TRY(start_worker(created, &created->workers[i]));
    *namer = TAKE(created);
    return 0;
}

static void end_workers(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    namer->ending = true;
    pthread_mutex_unlock(&namer->lock);
    for (struct worker *worker = namer->workers; worker < namer->workers + WORKER_COUNT; worker++) {
        if (EXCHANGE(worker->started, false)) {
            pthread_cond_signal(&worker->work_came);
            pthread_join(worker->thread, NULL);
        }
    }
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    end_workers(namer);
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        job_list_deinit(&namer->workers[i].gathered);
        job_list_deinit(&namer->workers[i].waiting);
    }
    job_list_deinit(&namer->answered);
    vec_each(names, &namer->modules) {
        if (!*names)
            continue;
        symbolizer_destroy((*names)->symbolizer);
        free((*names)->problem);
        free((*names)->remedy);
        free(*names);
    }
    vec_deinit(&namer->modules);
    vec_deinit(&namer->pending);
    free(namer);
}

int namer_request(struct namer *namer, const struct image *image, uint32_t frame)
{
    TRY(vec_extend(&namer->modules, (size_t)image->id + 1));
    TRY(vec_extend(&namer->pending, (size_t)frame + 1));
    struct module_names **names = &namer->modules.items[image->id];
    if (!*names) {
        if (!(*names = malloc(sizeof(**names))))
            return error_no_memory();
        **names = (struct module_names){
            .image = image, .worker = &namer->workers[namer->modules_seen++ % WORKER_COUNT]};
        (*names)->worker->due = 0; /* opening it may take long */
        (*names)->worker->newest_module = clock_now_ns();
    }
    struct job job = {*names, namer->profile->frames.items[frame].address, frame, {0}};
    TRY(vec_push(&(*names)->worker->gathered, job));
    namer->pending.items[frame] = true;
    namer->outstanding++;
    (*names)->outstanding++;
    return 0;
}

static int compare_jobs(const void *a, const void *b)
{
    const struct job *one = a, *other = b;
    return COMPARE(one->names->image->id, other->names->image->id)
               ?: COMPARE(one->address, other->address);
}

static int hand_over(const struct namer *namer, struct worker *worker)
{
    struct job_list *gathered = &worker->gathered, *waiting = &worker->waiting;
    uint64_t now = clock_now_ns();
    bool is_worthwhile = gathered->count >= WORTH_A_WAKE_UP || worker->worked >= COSTLY_WORK;
    if (!gathered->count || (now < worker->due && !is_worthwhile && !namer->is_awaited))
        return 0;
    worker->worked = 0;
    worker->due = now + MIN((now - worker->newest_module) / 4, GATHERING_TIME);
    /* Neighbouring addresses share their symbols and their pages of DWARF. */
    if (!namer->delays_names)
        vec_sort(gathered, compare_jobs);
    TRY(vec_reserve(waiting, waiting->count + gathered->count));
    size_t kept = 0;
    vec_each(job, gathered) {
        if (namer->delays_names && !namer->is_awaited && !job->names->is_urgent) {
            gathered->items[kept++] = *job;
            continue;
        }
        waiting->items[waiting->count++] = *job;
        job->names->handed_over++;
    }
    gathered->count = kept;
    return 0;
}

/* A worker that is woken while the lock is held would only go back to sleep. */
static int hand_over_and_unlock(struct namer *namer)
{
    bool has_work[WORKER_COUNT];
    int code = 0;
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        code = code ?: hand_over(namer, &namer->workers[i]);
        has_work[i] = may_work(namer, &namer->workers[i]);
    }
    pthread_mutex_unlock(&namer->lock);
    for (size_t i = 0; i < WORKER_COUNT; i++)
        if (has_work[i])
            pthread_cond_signal(&namer->workers[i].work_came);
    return code;
}

static int collect_locked(struct namer *namer, uint64_t timeout, struct job_list *answers)
{
    uint64_t until = clock_now_ns() + timeout;
    struct timespec deadline = {(time_t)(until / NS_PER_S), (long)(until % NS_PER_S)};
    while (timeout && namer->answered.count < namer->outstanding && !namer->out_of_memory)
        if (pthread_cond_timedwait(&namer->work_done, &namer->lock, &deadline))
            break;
    *answers = EXCHANGE(namer->answered, (struct job_list){0});
    return namer->out_of_memory ? error_no_memory() : 0;
}

static int explain_module(struct profile *profile, const struct module_names *names)
{
    const char *problem = names->problem, *remedy = names->remedy;
    if (!names->failed && names->symbolizer)
        symbolizer_explain(names->symbolizer, &problem, &remedy);
    if (names->lacked_descriptors)
        TRY(fact_set_text(profile, FACT_NO_DESCRIPTORS, NULL, problem));
    if (problem)
        TRY(fact_set_text(profile, FACT_MODULE_PROBLEM, names->image->path, problem));
    if (problem && remedy && remedy[0])
        TRY(fact_set_text(profile, FACT_MODULE_REMEDY, names->image->path, remedy));
    return 0;
}

static int close_module(struct namer *namer, struct module_names *names)
{
    TRY(explain_module(namer->profile, names));
    symbolizer_destroy(TAKE(names->symbolizer));
    free(TAKE(names->problem));
    free(TAKE(names->remedy));
    names->failed = names->lacked_descriptors = false;
    return 0;
}

static int drop_symbols(struct namer *namer)
{
    bool has_dropped = false;
    vec_each(names, &namer->modules) {
        if (*names && !(*names)->handed_over && (*names)->symbolizer && !(*names)->failed) {
            TRY(close_module(namer, *names));
            has_dropped = true;
        }
    }
    if (has_dropped)
        malloc_trim(0);
    return 0;
}

int namer_exchange(struct namer *namer, uint64_t timeout)
{
    /* A worker may have been preempted while it held the lock, and the rings cannot wait for it. */
    if (!namer->outstanding ||
        (timeout ? pthread_mutex_lock(&namer->lock) : pthread_mutex_trylock(&namer->lock)))
        return (int)namer->outstanding;
    if (timeout) {
        namer->is_awaited = true;
        TRY(hand_over_and_unlock(namer));
        pthread_mutex_lock(&namer->lock);
    }
    CLEANUP(job_list_deinit) struct job_list answers = {0};
    int code = collect_locked(namer, timeout, &answers);
    namer->is_awaited = false;
    TRY(hand_over_and_unlock(namer));
    TRY(code);
    vec_each(job, &answers) {
        TRY(symbol_chain_store(namer->profile, job->frame, &job->chain));
        namer->pending.items[job->frame] = false;
        namer->outstanding--;
        job->names->outstanding--;
        job->names->handed_over--;
    }
    if (namer->drops_symbols && answers.count)
        TRY(drop_symbols(namer));
    return (int)namer->outstanding;
}

void namer_hurry(struct namer *namer)
{
    for (size_t i = 0; i < WORKER_COUNT; i++)
        namer->workers[i].due = 0;
}

bool namer_is_pending(const struct namer *namer, uint32_t frame)
{
    return frame < namer->pending.count && namer->pending.items[frame];
}

static struct module_names *names_of(const struct namer *namer, const struct image *image)
{
    return image->id < namer->modules.count ? namer->modules.items[image->id] : NULL;
}

void namer_hurry_image(struct namer *namer, const struct image *image)
{
    struct module_names *names = names_of(namer, image);
    if (names && names->outstanding > names->handed_over)
        names->worker->due = 0;
}

int namer_release(struct namer *namer, const struct image *image)
{
    struct module_names *names = names_of(namer, image);
    if (!names)
        return true;
    names->is_urgent = names->outstanding;
    if (names->is_urgent) {
        names->worker->due = 0;
        return false;
    }
    TRY(close_module(namer, names));
    return true;
}

int namer_save_memory(struct namer *namer, struct memory_saving saving)
{
    if (saving.delays_names != namer->delays_names)
        namer_hurry(namer);
    namer->room = saving.room;
    namer->delays_names = saving.delays_names;
    namer->drops_symbols = saving.drops_symbols;
    TRY(namer_exchange(namer, 0));
    return saving.drops_symbols ? drop_symbols(namer) : 0;
}

int namer_explain(struct namer *namer, struct profile *profile)
{
    vec_each(names, &namer->modules)
        if (*names && !(*names)->handed_over)
            TRY(explain_module(profile, *names));
    return 0;
}

int namer_finish(struct namer *namer)
{
    end_workers(namer);
    if (TRY(namer_exchange(namer, 0)))
        TRY(profile_add_notice(namer->profile, NOTICE_RUN,
                               "naming was interrupted, so some frames have no name",
                               "'ptk symbolize' names them"));
    if (namer->has_skipped_dwarf)
        TRY(profile_add_notice(namer->profile, NOTICE_RUN,
                               "the cgroup's memory limit left no room for debug information, so "
                               "some frames lack inlined functions and lines",
                               "'ptk symbolize' adds them where there is more memory"));
    namer->pending.count = 0;
    vec_each(names, &namer->modules)
        if (*names)
            (*names)->handed_over = 0;
    return namer_explain(namer, namer->profile);
}
