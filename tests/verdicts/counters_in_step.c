// proved: assertion, overflow
// proved: `drain` shall return `start`.
#include <assert.h>

unsigned drain(unsigned start)
{
    unsigned left = start, moved = 0;
    while (left > 0) {
        left--;
        moved++;
    }
    return moved;
}

void refill(int wanted)
{
    int stock = 0;
    for (int ordered = 0; ordered < wanted; ordered++)
        stock++;
    for (int sold = 0; sold < wanted; sold++) {
        assert(stock > 0);
        stock--;
    }
}
