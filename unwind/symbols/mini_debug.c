#include "unwind/symbols/mini_debug.h"

#include <lzma.h>

#include "unwind/symbols/elf_file.h"

enum {
    MAX_IMAGE = 128 << 20,
    STEP = 64 << 10,
};

int mini_debug_init(struct mini_debug *mini, Elf *binary)
{
    *mini = (struct mini_debug){0};
    struct reader packed = elf_file_contents(elf_file_section(binary, ".gnu_debugdata", NULL));
    if (!packed.left)
        return 0;
    CLEANUP(lzma_end) lzma_stream stream = {.next_in = packed.next, .avail_in = packed.left};
    lzma_ret status = lzma_stream_decoder(&stream, MAX_IMAGE, 0);
    while (status == LZMA_OK && mini->image.count < MAX_IMAGE) {
        TRY(vec_reserve(&mini->image, mini->image.count + STEP));
        stream.next_out = mini->image.items + mini->image.count;
        stream.avail_out = STEP;
        status = lzma_code(&stream, LZMA_FINISH);
        mini->image.count = stream.total_out;
    }
    if (status == LZMA_STREAM_END)
        mini->elf = elf_file_open_memory(mini->image.items, mini->image.count);
    return status == LZMA_MEM_ERROR ? error_no_memory() : 0;
}

void mini_debug_deinit(struct mini_debug *mini)
{
    elf_end(TAKE(mini->elf));
    vec_deinit(&mini->image);
}
