#include "cli/annotate/capstone_library.h"

#include <dlfcn.h>

#define SPELL(number) #number
#define LIBRARY_NAME(major) "libcapstone.so." SPELL(major)

int capstone_library_load(struct capstone_library *library)
{
    void *handle = dlopen(LIBRARY_NAME(CS_API_MAJOR), RTLD_LAZY);
    bool loaded = handle;
#define LOOK_UP(name) loaded = loaded && (library->name = dlsym(handle, #name));
    EACH_CAPSTONE_FUNCTION(LOOK_UP)
    if (!loaded)
        return error_remedy(error_set(ENOENT, "%s", dlerror()),
                            "install capstone (Debian: libcapstone%d), or use --no-asm",
                            CS_API_MAJOR);
    return 0;
}
