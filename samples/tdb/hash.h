/* Hashing files with libcrypto. */
#pragma once

#include <openssl/evp.h>

#include "samples/tdb/entry.h"

/* A read buffer and a digest state, for one thread. */
struct hasher {
    EVP_MD_CTX *state;
    unsigned char *buffer;
    size_t buffer_size;
};

struct file_hash {
    uint64_t size;
    char digest[DIGEST_TEXT_SIZE];
};

/* Deinit is safe on a zeroed hasher and after a failure. */
int hasher_init(struct hasher *hasher, size_t buffer_size);
void hasher_deinit(struct hasher *hasher);

/* Reads the whole of a regular file and hashes it with the algorithm whose digests have `digits`
 * hex digits. The error's message is the bare reason, without the path. */
int hash_file(struct hasher *hasher, const char *path, size_t digits, struct file_hash *hash);
/* The SHA-512 of `text`, in hex. */
int hash_text(const char *text, char digest[DIGEST_TEXT_SIZE]);

/* Drops a file from the page cache, as far as the kernel allows. */
void evict_file(const char *path);
