// assume: Calls are never concurrent.
// proved: assertion
#include <assert.h>

static unsigned char left, right;

void fill(int is_left, int rounds)
{
    unsigned char *side = is_left ? &left : &right;
    for (int i = 0; i < rounds; i++)
        *side = i % 8;
}

void check(void)
{
    assert(left < 8 && right < 8);
}
