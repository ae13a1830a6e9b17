// assume: Calls are never concurrent.
// assume: `receive` is called only when `length <= 4`.
// proved: It shall be possible that `mode == 77`.
#include <stddef.h>

static unsigned char mode;

void receive(const unsigned char *frame, size_t length)
{
    unsigned char sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += frame[i];
    if (length == 3 && sum == 0xa5 && frame[0] == 0x42)
        mode = frame[1] - 9;
}
