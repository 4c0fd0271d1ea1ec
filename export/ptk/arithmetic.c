#include "export/ptk/arithmetic.h"

static void shift_in(struct arithmetic *coder)
{
    coder->past_end += !coder->in.left;
    coder->window = coder->window << 8 | (coder->in.left ? reader_unsigned(&coder->in, 1) : 0);
}

struct arithmetic arithmetic_decoder(struct reader in)
{
    struct arithmetic coder = {.high = UINT32_MAX, .in = in};
    for (size_t i = 0; i < sizeof(coder.window); i++)
        shift_in(&coder);
    return coder;
}

void arithmetic_shift(struct arithmetic *coder)
{
    while (coder->low >> 24 == coder->high >> 24) {
        if (coder->out)
            coder->lacks_memory |= vec_push(coder->out, (char)(coder->low >> 24)) < 0;
        else
            shift_in(coder);
        coder->low <<= 8;
        coder->high = coder->high << 8 | 0xff;
    }
}

int arithmetic_finish_encoding(struct arithmetic *coder)
{
    return coder->lacks_memory ? -ENOMEM : vec_push(coder->out, (char)((coder->low >> 24) + 1));
}
