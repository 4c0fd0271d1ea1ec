#include "session/pipeline/images.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "model/facts.h"

/* How long an unused image stays open. A build runs its compiler again and again, and reading its
 * debug information each time would cost too much; most other programs never come back. */
#define BRIEF_STAY (100 * NS_PER_MS)
#define FREQUENT_STAY (5 * NS_PER_S)
#define FREQUENT_COSTLY_STAY (500 * NS_PER_MS) /* it keeps a mount busy, or is a copy */

enum {
    FREQUENT_USES = 3,
    MOST_IDLE = 32,
    SPARE_DESCRIPTORS = 12, /* left for debug files, /proc and the outputs */
};

struct image_entry {
    struct image image;
    size_t users;        /* programs that map it */
    uint64_t uses;       /* times that its last user has gone */
    uint64_t idle_since; /* on this machine's clock, also for a recording */
    bool is_listed;      /* in `idle`, where it stays until the next sweep even if it is mapped */
    bool was_overwritten;
};

static struct image_entry *find_entry(const struct images *images, uint32_t id)
{
    return id < images->by_id.count ? images->by_id.items[id] : NULL;
}

const struct image *images_get(const struct images *images, uint32_t id)
{
    const struct image_entry *entry = find_entry(images, id);
    return entry ? &entry->image : NULL;
}

static struct image_entry *find_file(const struct images *images, uint32_t id)
{
    struct image_entry *entry = find_entry(images, id);
    return entry && entry->image.kind == IMAGE_FILE ? entry : NULL;
}

/* If memory runs out, the image stays open to the end. */
static void list_as_idle(struct images *images, struct image_entry *entry)
{
    entry->idle_since = clock_now_ns();
    if (!entry->is_listed)
        entry->is_listed = vec_push(&images->idle, entry) >= 0;
}

void images_retain(struct images *images, uint32_t id)
{
    struct image_entry *entry = find_file(images, id);
    if (entry)
        entry->users++;
}

void images_release(struct images *images, uint32_t id)
{
    struct image_entry *entry = find_file(images, id);
    if (!entry || --entry->users)
        return;
    entry->uses++;
    list_as_idle(images, entry);
    /* A file that no process runs any more may be overwritten at any moment. */
    namer_hurry_image(images->namer, &entry->image);
}

static bool should_close(const struct image_entry *entry, uint64_t now)
{
    const struct image *image = &entry->image;
    bool is_costly = image->pins_mount || image->is_copy;
    uint64_t stay = entry->uses < FREQUENT_USES ? (is_costly ? 0 : BRIEF_STAY)
                    : is_costly                 ? FREQUENT_COSTLY_STAY
                                                : FREQUENT_STAY;
    return now - entry->idle_since >= stay || image_is_deleted(image);
}

/* Programs that ran once go first, so that a stream of them does not push out the compiler. */
static int compare_worth(const void *left, const void *right)
{
    const struct image_entry *a = *(struct image_entry *const *)left;
    const struct image_entry *b = *(struct image_entry *const *)right;
    return COMPARE(a->uses >= FREQUENT_USES, b->uses >= FREQUENT_USES)
               ?: COMPARE(a->idle_since, b->idle_since);
}

int images_close_idle(struct images *images, bool all)
{
    uint64_t now = clock_now_ns();
    size_t kept = 0, left = images->idle.count;
    if (left > MOST_IDLE)
        vec_sort(&images->idle, compare_worth);
    int code = 0;
    vec_each(place, &images->idle) {
        struct image_entry *entry = *place;
        bool is_due = left-- > MOST_IDLE || all;
        bool is_free = false;
        if (!entry->users && code >= 0 && (is_due || should_close(entry, now)))
            is_free = (code = namer_release(images->namer, &entry->image)) > 0;
        if (is_free) {
            entry->was_overwritten = image_has_changed(&entry->image);
            image_deinit(&entry->image);
        }
        entry->is_listed = !is_free && !entry->users;
        if (entry->is_listed)
            images->idle.items[kept++] = entry;
    }
    images->idle.count = kept;
    return MIN(code, 0);
}

bool images_are_in_the_way(const struct images *images)
{
    vec_each(entry, &images->idle)
        if ((*entry)->image.pins_mount && !(*entry)->users && (*entry)->uses < FREQUENT_USES)
            return true;
    return false;
}

bool images_are_piling_up(const struct images *images)
{
    return images->idle.count > 2 * (size_t)MOST_IDLE;
}

static void fill_entry(struct images *images, uint32_t id, struct image *opened)
{
    struct image_entry *entry = images->by_id.items[id];
    entry->image = EXCHANGE(*opened, image_of_kind(IMAGE_MISSING));
    entry->image.id = id;
    entry->image.path = profile_module_path(images->profile, id);
    /* It is closed again if the mapping turns out to be empty. */
    if (entry->image.kind == IMAGE_FILE)
        list_as_idle(images, entry);
}

/* Takes over what `opened` holds, and returns the id. Files without a build id each get a module of
 * their own, even under one path. */
static int add_image(struct images *images, const char *path, const char *build_id,
                     struct image *opened)
{
    struct profile *profile = images->profile;
    struct profile_module module = {.kind =
                                        opened->kind == IMAGE_KERNEL ? MODULE_KERNEL : MODULE_USER};
    module.path = TRY(profile_add_string(profile, path));
    module.build_id = TRY(profile_add_string(profile, build_id));
    int id = TRY(vec_push(&profile->modules, module));
    TRY(vec_extend(&images->by_id, (size_t)id + 1));
    if (!(images->by_id.items[id] = calloc(1, sizeof(struct image_entry))))
        return error_no_memory();
    fill_entry(images, id, opened);
    return id;
}

int images_init(struct images *images, struct profile *profile, struct host *host,
                struct namer *namer)
{
    *images = (struct images){.profile = profile, .host = host, .namer = namer};
    struct image kernel = image_of_kind(IMAGE_KERNEL);
    images->kernel = TRY(add_image(images, "[kernel]", NULL, &kernel));
    return 0;
}

void images_deinit(struct images *images)
{
    vec_each(entry, &images->by_id) {
        if (*entry)
            image_deinit(&(*entry)->image);
        free(*entry);
    }
    vec_deinit(&images->idle);
    vec_deinit(&images->by_id);
    vec_deinit(&images->key_ids);
    interner_deinit(&images->keys);
}

/* Returns where the id for this identity is kept (0 if there is none yet), until the next call. */
static uint32_t *key_slot(struct images *images, const char *kind, const char *path,
                          const struct record_mapping *identity)
{
    char key[PATH_MAX + 128];
    snprintf(key, sizeof(key), "%s %s %" PRIx64 " %" PRIx64 " %s", kind, identity->build_id,
             identity->device, identity->inode, path);
    int index = interner_add(&images->keys, key, strlen(key));
    if (index < 0 || vec_extend(&images->key_ids, (size_t)index + 1) < 0)
        return NULL;
    return &images->key_ids.items[index];
}

/* Notes the current error as the reason. */
static int add_missing(struct images *images, const char *path, const struct record_mapping *record)
{
    TRY(fact_set_text(images->profile, FACT_MODULE_PROBLEM, path, error_message()));
    if (error_remedy_text()[0])
        TRY(fact_set_text(images->profile, FACT_MODULE_REMEDY, path, error_remedy_text()));
    uint32_t *slot = key_slot(images, "missing", path, record);
    if (!slot)
        return -ENOMEM;
    struct image missing = image_of_kind(IMAGE_MISSING);
    if (!*slot)
        *slot = TRY(add_image(images, path, record->build_id, &missing));
    return (int)*slot;
}

static int make_room_for_descriptor(struct images *images)
{
    if (image_check_descriptors(SPARE_DESCRIPTORS) == 0)
        return 0;
    TRY(namer_exchange(images->namer, images->host->threads ? 0 : NS_PER_S));
    TRY(images_close_idle(images, true));
    int code = image_check_descriptors(SPARE_DESCRIPTORS);
    if (code < 0 && !EXCHANGE(images->is_short_of_descriptors, true))
        TRY(fact_set_text(images->profile, FACT_NO_DESCRIPTORS, NULL, error_message()));
    return code;
}

static int open_image(struct images *images, const char *path, const struct record_mapping *record,
                      struct image *image)
{
    if (strcmp(path, "[uprobes]") == 0)
        return error_set(ENOEXEC, "it holds the instructions that probes displaced");
    if (strcmp(path, "[vdso32]") == 0)
        return error_set(ENOEXEC, "ptk cannot read the vDSO of a 32-bit process");
    if (strcmp(path, "[vdso]") != 0)
        TRY(make_room_for_descriptor(images));
    return images->host->open_image(images->host, path, record, image);
}

/* Without a build id, the key holds the inode's number. Once ptk has let go of the file, another
 * may get that number, and only the time of the last change tells them apart. */
static bool is_same_build(const struct image_entry *known, const struct image *opened)
{
    return !known->was_overwritten && !image_has_changed(&known->image) &&
           (module_build_id(opened->module)[0] ||
            memcmp(&known->image.modified, &opened->modified, sizeof(opened->modified)) == 0);
}

static bool needs_no_opening(const struct image *image, const struct record_mapping *record)
{
    return image->kind != IMAGE_FILE ||
           (image->module && (image->is_copy ? record->build_id[0] : !image_has_changed(image)));
}

static int add_file(struct images *images, const char *path, const struct record_mapping *record)
{
    CLEANUP(image_deinit) struct image image = image_of_kind(IMAGE_MISSING);
    int code = open_image(images, path, record, &image);
    if (code < 0)
        return code == -ENOMEM ? code : add_missing(images, path, record);
    /* A file may be known by its inode from /proc and by its build id from the kernel. */
    struct record_mapping identity = {0};
    const char *build_id = module_build_id(image.module);
    snprintf(identity.build_id, sizeof(identity.build_id), "%s", build_id);
    uint32_t *slot = key_slot(images, "file", path, build_id[0] ? &identity : record);
    if (!slot)
        return -ENOMEM;
    const struct image_entry *known = *slot ? images->by_id.items[*slot] : NULL;
    if (!known || known->image.kind == IMAGE_MISSING || !is_same_build(known, &image))
        *slot = TRY(add_image(images, path, build_id, &image));
    else if (!known->image.module)
        fill_entry(images, *slot, &image);
    return (int)*slot;
}

static int find_image(struct images *images, const char *path, const struct record_mapping *record)
{
    uint32_t *slot = key_slot(images, "file", path, record);
    if (slot && *slot && needs_no_opening(images_get(images, *slot), record))
        return (int)*slot;
    int id = slot ? TRY(add_file(images, path, record)) : -ENOMEM;
    slot = id < 0 ? NULL : key_slot(images, "file", path, record);
    if (!slot)
        return -ENOMEM;
    /* While the target runs, a later process may still have the file that this one lost. */
    if (images_get(images, id)->kind != IMAGE_MISSING || !images->host->threads)
        *slot = id;
    return id;
}

int images_resolve(struct images *images, const struct record_mapping *record,
                   struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s", record->path);
    size_t length = strlen(path);
    if (length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0)
        path[length - strlen(deleted)] = '\0';
    bool is_vdso = strcmp(path, "[vdso]") == 0;
    /* A 32-bit process has another vDSO than the rest, whose names would be wrong for it. */
    int id =
        TRY(find_image(images, is_vdso && record->start <= UINT32_MAX ? "[vdso32]" : path, record));
    *mapping = (struct mapping){.start = record->start,
                                .end = record->start + record->length,
                                .bias = record->start - record->file_offset,
                                .kind = MAPPING_FILE,
                                .id = id};
    const struct image *image = images_get(images, id);
    uint64_t offset = is_vdso ? 0 : record->file_offset;
    if (image->module &&
        module_bias(image->module, record->start, record->length, offset, &mapping->bias))
        mapping->module = image->module;
    return 0;
}
