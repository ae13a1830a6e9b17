// proved: assertion, overflow
#include <assert.h>

void skip(int width)
{
    int offset = 0;
    if (width < 1 || width > 4)
        return;
    while (offset < 5000 * width)
        offset += width;
    assert(offset == 5000 * width);
}
