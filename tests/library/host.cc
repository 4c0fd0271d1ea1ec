// Profiles itself while its threads throw, load libraries, take backtraces, allocate and fork.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <dlfcn.h>
#include <execinfo.h>
#include <ptk.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define NOINLINE __attribute__((noinline))

static void check(int code)
{
    if (code < 0) {
        std::fprintf(stderr, "%s\n", ptk_error_message());
        std::_Exit(1);
    }
}

static void require(bool holds, const char *what)
{
    if (!holds) {
        std::fprintf(stderr, "not so: %s\n", what);
        std::_Exit(1);
    }
}

static double thread_seconds()
{
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static ptk_regions *regions;
static ptk_sampler *sampler;
static const char *plugin_path;

static NOINLINE void throw_inside_region()
{
    ptk::scoped_region region(regions, "throw");
    throw std::runtime_error("expected");
}

static NOINLINE void throw_and_catch()
{
    try {
        throw_inside_region();
    } catch (const std::runtime_error &) {
        return;
    }
    require(false, "the exception is caught");
}

static NOINLINE void load_and_unload()
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);
    require(plugin, "the plugin loads");
    auto work = reinterpret_cast<unsigned (*)(unsigned)>(dlsym(plugin, "plugin_work"));
    require(work(200000) != 0, "the plugin works");
    dlclose(plugin);
}

static NOINLINE void trace_and_allocate()
{
    void *frames[32];
    require(backtrace(frames, 32) > 2, "a backtrace has frames");
    std::vector<std::string> texts(200, std::string(100, 'x'));
    require(texts.back().size() == 100, "the text is whole");
}

static NOINLINE void fork_and_wait()
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    int status;
    require(waitpid(child, &status, 0) == child && status == 0, "the child ends well");
    for (volatile int i = 0; i < 1000000; i = i + 1)
        continue;
}

static NOINLINE void repeat(const char *name, void (*job)(), double seconds)
{
    pthread_setname_np(pthread_self(), name);
    while (thread_seconds() < seconds)
        job();
}

int main(int argc, char **argv)
{
    require(argc == 3, "the arguments are PLUGIN SECONDS");
    plugin_path = argv[1];
    double seconds = std::atof(argv[2]);
    check(ptk_regions_create(nullptr, &regions));
    std::atomic<bool> has_started(false);
    std::thread threads[4];
    threads[0] = std::thread([&] {
        while (!has_started)
            usleep(1000);
        repeat("thrower", throw_and_catch, seconds);
    });
    check(ptk_sampler_start(nullptr, &sampler));
    has_started = true;
    threads[1] = std::thread(repeat, "loader", load_and_unload, seconds);
    threads[2] = std::thread(repeat, "tracer", trace_and_allocate, seconds);
    threads[3] = std::thread(repeat, "forker", fork_and_wait, seconds);
    usleep(100000);
    check(ptk_sampler_save(sampler, "early.html"));
    check(ptk_regions_save(regions, "early.json"));
    for (std::thread &thread : threads)
        thread.join();
    check(ptk_sampler_stop(sampler));
    check(ptk_sampler_save(sampler, "host.ptk"));
    check(ptk_sampler_save(sampler, "host.folded"));

    ptk_sampler_health health = {};
    health.size = sizeof(health);
    check(ptk_sampler_describe(sampler, &health));
    ptk_region_summary summary = {};
    summary.size = sizeof(summary);
    check(ptk_region_summarize(regions, "throw", nullptr, &summary));
    std::printf("{\"samples\": %lu, \"whole\": %lu, \"lost\": %lu, \"throws\": %lu}\n",
                health.samples, health.whole, health.lost, summary.calls);
    ptk_sampler_destroy(sampler);
    ptk_regions_destroy(regions);
}
