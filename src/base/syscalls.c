#include "base/syscalls.h"

#include <asm/unistd.h>

#include "base/common.h"

const char *syscall_name(long number)
{
    static const char *const names[] = {
#define SYSCALL(name) [__NR_##name] = #name,
#include "syscall_list.h"
    };
    return number >= 0 && (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}
