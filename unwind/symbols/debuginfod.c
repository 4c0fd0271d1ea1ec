#include "unwind/symbols/debuginfod.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

/* As in <elfutils/debuginfod.h>, which the build can thus do without. A size of 0 means hex. */
typedef int find_function(void *client, const char *build_id, int size, char **path);

static struct {
    void *(*begin)(void);
    void (*end)(void *client);
    find_function *find[2]; /* by enum debuginfod_kind */
} library;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!handle)
        return;
    library.begin = dlsym(handle, "debuginfod_begin");
    library.end = dlsym(handle, "debuginfod_end");
    library.find[DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    library.find[DEBUGINFOD_BINARY] = dlsym(handle, "debuginfod_find_executable");
}

int debuginfod_check(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return error_remedy(error_set(EINVAL, "DEBUGINFOD_URLS names no server"),
                            "set it to the address of your distribution's debuginfod server");
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (!library.begin)
        return error_remedy(
            error_set(ENOSYS, "libdebuginfod.so.1 cannot be loaded"),
            "install libdebuginfod1 (Debian) or elfutils-debuginfod-client (Fedora)");
    return 0;
}

int debuginfod_fetch(enum debuginfod_kind kind, const char *build_id)
{
    TRY(debuginfod_check());
    void *client = library.begin();
    if (!client)
        return error_no_memory();
    int fd = library.find[kind](client, build_id, 0, NULL);
    library.end(client);
    if (fd == -ENOENT)
        return error_set(ENOENT, "no debuginfod server has it");
    if (fd < 0)
        return error_set(fd, "debuginfod failed: %s", strerror(-fd));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}
