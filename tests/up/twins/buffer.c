// clients: 1
// calls: 1
// reached:
// reached if BROKEN: bad_memory bad_uninitialized
/* A caller's buffer, a block of the same length, and pointers that walk them. */
#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>

bool is_mirrored(const bool *bits, size_t length)
{
    bool *copy = malloc(length), *to = copy, same = true;
    if (copy == NULL)
        return false;
#ifdef BROKEN
    for (const bool *from = bits + length; from > bits + (length == 2); from--)
        *to++ = from[-1 - (length == 1)];
#else
    for (const bool *from = bits + length; from > bits; from--)
        *to++ = from[-1];
    assert((size_t)(to - copy) == length);
#endif
    for (size_t i = 0; i < length; i++)
        same = same && copy[i] == bits[i];
    free(copy);
    return same;
}
