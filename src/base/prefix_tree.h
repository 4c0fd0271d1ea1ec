/* Finds a node's child in a prefix tree that is kept in a vector. A node is a struct that begins
 * with two uint32_t: its parent's index, and a key that tells it from its siblings. Node 0 is the
 * root, and must exist.
 *
 * A path's new nodes are added one after the other, so most nodes lie right after their parent and
 * are found there. The index is a map of the others alone, of which each path adds one at most. */
#pragma once

#include <string.h>

#include "base/map.h"
#include "base/vec.h"

/* Returns the child's index, or -1 if there is none (which is no error). */
static inline int prefix_tree_find(const struct map *index, const void *nodes, size_t count,
                                   size_t node_size, uint32_t parent, uint32_t key)
{
    size_t next = (size_t)parent + 1;
    if (next == count)
        return -1;
    const uint32_t wanted[] = {parent, key};
    if (memcmp((const char *)nodes + next * node_size, wanted, sizeof(wanted)) == 0)
        return (int)next;
    return map_get(index, pair_key(parent, key), 0);
}

/* Returns the child's index. A new child is appended to `nodes`, with its other fields zeroed. */
#define prefix_tree_child(index, nodes, parent, key)                                               \
    ({                                                                                             \
        const uint32_t tree_link[] = {(parent), (key)};                                            \
        int tree_child = prefix_tree_find(index, (nodes)->items, (nodes)->count,                   \
                                          sizeof(*(nodes)->items), tree_link[0], tree_link[1]);    \
        if (tree_child < 0) {                                                                      \
            tree_child = vec_reserve(nodes, (nodes)->count + 1);                                   \
            if (tree_child >= 0)                                                                   \
                tree_child = prefix_tree_append(index, (nodes)->items, &(nodes)->count,            \
                                                sizeof(*(nodes)->items), tree_link);               \
        }                                                                                          \
        tree_child;                                                                                \
    })

/* For the macro above, which has made room. */
static inline int prefix_tree_append(struct map *index, void *nodes, size_t *count,
                                     size_t node_size, const uint32_t link[static 2])
{
    if (*count != (size_t)link[0] + 1)
        TRY(map_put(index, pair_key(link[0], link[1]), 0, *count));
    char *node = (char *)nodes + *count * node_size;
    memcpy(memset(node, 0, node_size), link, 2 * sizeof(*link));
    return (int)(*count)++;
}
