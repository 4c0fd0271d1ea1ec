#include "cli/record/slice_files.h"

#include <limits.h>
#include <string.h>
#include <sys/statvfs.h>
#include <time.h>

#include "export/ptk/writer.h"
#include "model/facts.h"
#include "session/run/supervisor.h"

struct name {
    char text[PATH_MAX];
    size_t length;
    bool has_number, has_time;
};

static void append(struct name *name, const char *text, size_t length)
{
    length = MIN(length, sizeof(name->text) - 1 - name->length);
    *(char *)mempcpy(name->text + name->length, text, length) = '\0';
    name->length += length;
}

static void expand(struct name *name, const char *pattern, const char *number, const char *time)
{
    for (const char *at = pattern; *at; at++) {
        bool is_number = at[0] == '%' && at[1] == 'n', is_time = at[0] == '%' && at[1] == 't';
        const char *value = is_number ? number : is_time ? time : NULL;
        append(name, value ?: at, value ? strlen(value) : 1);
        at += value || (at[0] == '%' && at[1] == '%');
        name->has_number |= is_number;
        name->has_time |= is_time;
    }
}

static bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

/* Returns whether the name is free, or is one that may be replaced. */
static bool make_name(const struct record_output *output, uint64_t running_number, const char *time,
                      bool is_plain, struct name *name)
{
    char number[24];
    snprintf(number, sizeof(number), "%llu", (unsigned long long)running_number);
    *name = (struct name){0};
    expand(name, output->path, number, time);
    if (name->has_number)
        return !exists(name->text);
    if (name->has_time ? !exists(name->text) : is_plain)
        return true;
    size_t ending = strlen(output->format->ending) +
                    (format_is_gzipped(output->path, output->format) ? strlen(".gz") : 0);
    name->length -= ending;
    append(name, "-", 1);
    append(name, number, strlen(number));
    append(name, output->path + strlen(output->path) - ending, ending);
    return !exists(name->text);
}

static int choose_names(struct slice_files *files, struct slice_names *names,
                        const struct profile *slice, bool is_plain)
{
    uint64_t started = 0, elapsed = 0;
    fact_number(slice, FACT_STARTED, NULL, &started);
    fact_number(slice, FACT_ELAPSED, NULL, &elapsed);
    time_t end = (time_t)((started + elapsed) / NS_PER_S);
    char time[32];
    strftime(time, sizeof(time), "%Y%m%dT%H%M%SZ", gmtime_r(&end, &(struct tm){0}));
    struct name name;
    for (bool all_free = false; !all_free;) {
        names->number++;
        all_free = true;
        vec_each(output, &names->outputs->files)
            all_free = all_free && make_name(output, names->number, time, is_plain, &name);
    }
    vec_each(output, &names->outputs->files) {
        make_name(output, names->number, time, is_plain, &name);
        TRY(vec_push(&files->all, (struct slice_file){0}));
        if (!(vec_last(&files->all)->path = strdup(name.text)))
            return error_no_memory();
    }
    return 0;
}

/* As any recording does, it keeps the profile that it replaces. */
static int move_earlier_aside(const char *path)
{
    struct stat status;
    char earlier[PATH_MAX];
    snprintf(earlier, sizeof(earlier), "%s.old", path);
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || rename(path, earlier) == 0)
        return 0;
    return error_errno("cannot move %s aside", path);
}

static int write_file(struct slice_files *files, const char *path, const struct format *format,
                      const struct profile *slice, const struct export_options *options)
{
    if (format->write == ptk_write)
        TRY(move_earlier_aside(path));
    CLEANUP(supervisor_hold_interrupts)
    UNUSED sigset_t mask = supervisor_allow_interrupts_for(path);
    TRY(export_to_path(path, format, slice, options));
    struct stat status;
    struct statvfs space;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && statvfs(path, &space) == 0) {
        files->bytes += (uint64_t)status.st_blocks * S_BLKSIZE;
        if (space.f_blocks)
            files->room = MIN(files->room, (uint64_t)space.f_bavail * space.f_frsize);
    }
    return 0;
}

int slice_files_write(struct slice_files *files, struct slice_names *names,
                      const struct profile *slice, bool is_plain)
{
    *files = (struct slice_files){.room = UINT64_MAX};
    TRY(choose_names(files, names, slice, is_plain));
    vec_each(file, &files->all) {
        const struct format *format = names->outputs->files.items[file - files->all.items].format;
        if (write_file(files, file->path, format, slice, names->options) < 0 &&
            (!(file->problem = strdup(error_message())) ||
             !(file->remedy = strdup(error_remedy_text()))))
            return error_no_memory();
    }
    return 0;
}

void slice_files_deinit(struct slice_files *files)
{
    vec_each(file, &files->all) {
        free(file->path);
        free(file->problem);
        free(file->remedy);
    }
    vec_deinit(&files->all);
}
