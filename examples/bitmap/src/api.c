/* Finds a free slot in a bitmap, on a processor with no instruction for that. */
#include <stdint.h>

uint32_t first_free(uint32_t slots)
{
    uint32_t rest = slots, position = 0;
    while (rest % 2 == 0) {
        rest /= 2;
        position++;
    }
    return position;
}
