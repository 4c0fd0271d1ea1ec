/* What every public call owes its caller: structs of another release's size, and care at a fork. */
#pragma once

#include "base/error.h"

/* Copies a size-tagged struct, or zeroes for NULL, into `ours`. Fails if it sets a field that this
 * release does not know. */
int boundary_take(const void *theirs, void *ours, size_t our_size);
/* Copies into a size-tagged struct what it has room for, and zeroes the rest of it. Its size
 * then tells how much was copied. */
int boundary_give(const void *ours, size_t our_size, void *theirs);
int boundary_check_flags(uint64_t flags, uint64_t known);
/* The planner's own refusals have codes beyond errno's, which the caller was not promised. */
int boundary_errno(int code);
/* Refuses "-", which is standard output to the command but not to the library. */
int boundary_check_path(const char *path);

#define REQUIRE(argument)                                                                          \
    TRY((argument) ? 0 : error_set(EINVAL, "%s: '%s' is NULL", __func__, #argument))

/* Part of an object that a forked child must not use. */
struct resident {
    /* Closes the object's descriptors in the child. Async-signal-safe; may be NULL. */
    void (*abandon)(void *object);
    void *object;
    bool is_inherited;
    struct resident *next, **link;
};

int resident_enter(struct resident *resident, void (*abandon)(void *), void *object);
/* Safe on a zeroed resident. An inherited object that another thread may have been changing at the
 * fork cannot be freed: it stays entered, and so reachable. */
void resident_leave(struct resident *resident);
/* `visit` runs under a lock that fork takes: it must not allocate. */
void residents_visit(void (*visit)(struct resident *resident, void *context), void *context);
int resident_refuse(void);

static inline int resident_check(const struct resident *resident)
{
    return resident->is_inherited ? error_negative(resident_refuse()) : 0;
}

/* For `AUTO_KEEP_ERRNO;` at the top of a call that may stand between the host's own call and its
 * look at errno. */
#define AUTO_KEEP_ERRNO CLEANUP(errno_restore) UNUSED int host_errno = errno
static inline void errno_restore(const int *value)
{
    errno = *value;
}

/* For `AUTO_UNCANCELLABLE;` at the top of a call that must not be left half done. */
#define AUTO_UNCANCELLABLE                                                                         \
    CLEANUP(cancellation_restore) UNUSED int cancellation = cancellation_hold()
int cancellation_hold(void);
void cancellation_restore(const int *state);
