// reached:
// reached if BROKEN: bad_data_race bad_assertion
/* The urgent handler may preempt the slow one, but only while that lets it. The main program lets in both. */
#include <assert.h>
#include <stdatomic.h>

static atomic_bool is_ready, is_open;
static int low, high;

void slow(void)
{
#ifndef BROKEN
    is_open = 0;
#endif
    low = 1 - low;
    high = low;
    is_open = 1;
}

void urgent(void)
{
    assert(low == high);
}

int main(void)
{
    low = high = 1;
    is_ready = 1;
    for (;;) {
    }
}
