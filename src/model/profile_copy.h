/* Copies a profile, for another thread to read while the first goes on growing. */
#pragma once

#include <string.h>

#include "model/profile.h"

/* Replaces a vector's items by copies of another's. */
#define vec_assign(to, from)                                                                       \
    ({                                                                                             \
        int assigned = vec_reserve(to, (from)->count);                                             \
        if (assigned >= 0 && ((to)->count = (from)->count))                                        \
            memcpy((to)->items, (from)->items, (from)->count * sizeof(*(from)->items));            \
        assigned;                                                                                  \
    })

/* Every id means the same in the copy. */
int profile_copy(const struct profile *profile, struct profile **copy);
