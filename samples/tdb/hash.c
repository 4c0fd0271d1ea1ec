#include "samples/tdb/hash.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "samples/tdb/monitor.h"

int hasher_init(struct hasher *hasher, size_t buffer_size)
{
    *hasher = (struct hasher){EVP_MD_CTX_new(), malloc(buffer_size), buffer_size};
    return hasher->state && hasher->buffer ? 0 : error_no_memory();
}

void hasher_deinit(struct hasher *hasher)
{
    EVP_MD_CTX_free(hasher->state);
    free(hasher->buffer);
    *hasher = (struct hasher){0};
}

static int system_failure(void)
{
    int code = errno;
    return error_set(code, "%s", strerror(code));
}

static int crypto_failure(void)
{
    return error_set(ENOTSUP, "libcrypto refuses this digest algorithm");
}

/* O_NONBLOCK, because opening a FIFO would wait for a writer. */
static int open_regular_file(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return system_failure();
    return S_ISREG(status.st_mode) ? TAKE_FD(fd) : error_set(EINVAL, "not a regular file");
}

static void write_hex(const unsigned char *bytes, size_t count, char *text)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < count; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 15];
    }
    *text = '\0';
}

static int digest_start(struct hasher *hasher, size_t digits)
{
    const EVP_MD *algorithm = digits == 32    ? EVP_md5()
                              : digits == 40  ? EVP_sha1()
                              : digits == 128 ? EVP_sha512()
                                              : EVP_sha256();
    return EVP_DigestInit_ex(hasher->state, algorithm, NULL) ? 0 : crypto_failure();
}

static int digest_block(struct hasher *hasher, size_t size)
{
    REGION("hash");
    return EVP_DigestUpdate(hasher->state, hasher->buffer, size) ? 0 : crypto_failure();
}

static int digest_finish(struct hasher *hasher, char *text)
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned count;
    if (!EVP_DigestFinal_ex(hasher->state, bytes, &count))
        return crypto_failure();
    write_hex(bytes, count, text);
    return 0;
}

/* Returns the number of bytes now in the buffer: 0 at the end of the file. */
static int read_block(struct hasher *hasher, int fd)
{
    REGION("read");
    ssize_t size = TEMP_FAILURE_RETRY(read(fd, hasher->buffer, hasher->buffer_size));
    return size < 0 ? system_failure() : (int)size;
}

int hash_file(struct hasher *hasher, const char *path, size_t digits, struct file_hash *hash)
{
    AUTO_CLOSE int fd = TRY(open_regular_file(path));
    TRY(digest_start(hasher, digits));
    hash->size = 0;
    for (int size; (size = TRY(read_block(hasher, fd))); hash->size += size)
        TRY(digest_block(hasher, size));
    return digest_finish(hasher, hash->digest);
}

int hash_text(const char *text, char digest[DIGEST_TEXT_SIZE])
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned count;
    if (!EVP_Digest(text, strlen(text), bytes, &count, EVP_sha512(), NULL))
        return crypto_failure();
    write_hex(bytes, count, digest);
    return 0;
}

void evict_file(const char *path)
{
    AUTO_CLOSE int fd = open_regular_file(path);
    if (fd < 0)
        return;
    /* The kernel drops only clean pages. */
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}
