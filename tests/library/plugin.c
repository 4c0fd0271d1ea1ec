/* A library for a host to load and unload. */
unsigned plugin_work(unsigned rounds);

unsigned plugin_work(unsigned rounds)
{
    volatile unsigned sum = 0;
    for (unsigned i = 0; i < rounds; i++)
        sum += i;
    return sum | 1;
}
