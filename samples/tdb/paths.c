#include "samples/tdb/paths.h"

#include <string.h>

bool path_resolve_folder(struct path_resolver *resolver, const char *path, char real[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    errno = ENAMETOOLONG;
    if (snprintf(folder, sizeof(folder), "%.*s.", (int)(name - path), path) >= PATH_MAX)
        return false;
    if (strcmp(folder, resolver->folder) != 0) {
        resolver->folder[0] = '\0';
        if (!realpath(folder, resolver->real_folder))
            return false;
        memcpy(resolver->folder, folder, strlen(folder) + 1);
    }
    const char *parent = strcmp(resolver->real_folder, "/") == 0 ? "" : resolver->real_folder;
    errno = ENAMETOOLONG;
    return snprintf(real, PATH_MAX, "%s/%s", parent, name) < PATH_MAX;
}
