#include "model/trace/signature.h"

#include <inttypes.h>
#include <string.h>

#include "model/trace/words.h"

void signature_init(struct signature *signature, struct syscall_id id)
{
    *signature = (struct signature){
        .returns_address = words_have("mmap mmap2 mremap brk shmat", syscall_id_label(id).text)};
}

static enum parameter_kind kind_of(const char *type, const char *name)
{
    if (strchr(type, '*') || strstr(type, "cap_user_") ||
        words_have("addr start brk new_addr newsp tls", name))
        return PARAMETER_POINTER;
    if (strncmp(type, "const ", strlen("const ")) == 0)
        type += strlen("const ");
    /* Some descriptors are declared unsigned, yet -1 is passed. */
    if (words_have("fd oldfd newfd", name) ||
        words_have("int pid_t clockid_t timer_t mqd_t key_t key_serial_t __s32 rwf_t", type))
        return PARAMETER_INT;
    if (strcmp(type, "unsigned int") == 0 || strncmp(type, "enum ", strlen("enum ")) == 0 ||
        words_have("unsigned u32 __u32 uid_t gid_t qid_t", type))
        return PARAMETER_UNSIGNED;
    if (words_have("long off_t loff_t", type))
        return PARAMETER_LONG;
    return strcmp(type, "umode_t") == 0 ? PARAMETER_MODE : PARAMETER_SIZE;
}

void signature_add(struct signature *signature, const char *call, const char *type,
                   const char *name)
{
    if (signature->count == CALL_MAX_ARGUMENTS)
        return;
    struct parameter *parameter = &signature->parameters[signature->count++];
    *parameter = (struct parameter){
        .kind = kind_of(type, name), .constants = constants_find(call, name), .path = -1};
    snprintf(parameter->name, sizeof(parameter->name), "%s", name);
}

void signature_add_registers(struct signature *signature)
{
    for (signature->count = 0; signature->count < CALL_MAX_ARGUMENTS; signature->count++) {
        struct parameter *parameter = &signature->parameters[signature->count];
        *parameter = (struct parameter){.kind = PARAMETER_HEX, .path = -1};
        snprintf(parameter->name, sizeof(parameter->name), "arg%zu", signature->count);
    }
}

int64_t parameter_value(const struct parameter *parameter, uint64_t raw)
{
    switch (parameter->kind) {
    case PARAMETER_INT:
        return (int32_t)raw;
    case PARAMETER_UNSIGNED:
        return (uint32_t)raw;
    case PARAMETER_MODE:
        return (uint16_t)raw;
    default:
        return (int64_t)raw;
    }
}

void parameter_write_number(const struct parameter *parameter, uint64_t raw, FILE *out)
{
    /* An unsigned long this large is an address or a mask. */
    const uint64_t largest_size = 1ULL << 40;
    enum parameter_kind kind = parameter->kind;
    int64_t value = parameter_value(parameter, raw);
    if (kind == PARAMETER_POINTER && !raw)
        fputs("NULL", out);
    else if (kind == PARAMETER_MODE)
        fprintf(out, "%#" PRIo64, (uint64_t)value);
    else if (kind == PARAMETER_POINTER || kind == PARAMETER_HEX ||
             (kind == PARAMETER_SIZE && raw > largest_size))
        fprintf(out, "%#" PRIx64, raw);
    else
        fprintf(out, "%" PRId64, value);
}
