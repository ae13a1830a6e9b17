/* Loops that cannot be annotated, or not in full. */
#include "odd.h"

#define DRAIN(n) do { while (n) n--; } while (0)

unsigned in_header(unsigned n) { return halvings(n); }

unsigned in_macro(unsigned n)
{
    DRAIN(n);
    return n;
}

unsigned by_jump(unsigned n)
{
again:
    if (n > 7) {
        n -= 7;
        goto again;
    }
    return n;
}

unsigned own(unsigned n)
{
    //@ loop invariant n >= 0; loop assigns n;
    while (n > 3)
        n--;
    return n;
}

void moving(unsigned char *bytes, unsigned length)
{
    for (unsigned char *next = bytes; length > 0; length--)
        *next++ = 0;
}
