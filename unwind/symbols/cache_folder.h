/* The folder of the disk cache: where it is, whether it can be trusted, and how large it gets. */
#pragma once

#include <sys/stat.h>

#include "base/common.h"

#define CACHE_LIMIT (512ULL << 20)
/* In the name of each of the cache's files, finished or not. Other files are never deleted. */
#define CACHE_FILE_MARK ".ptkcache"

/* Returns a descriptor of the folder, or -1 if the cache is off or has no safe place. */
int cache_folder_open(bool creates);
/* Deletes the files that were used longest ago, until the rest are within the limit. */
void cache_folder_trim(int folder);

/* Whether a file or a folder is this user's, and nobody else may write to it. */
static inline bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}
