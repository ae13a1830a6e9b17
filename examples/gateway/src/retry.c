/* With one known fault: the product overflows before it is limited. */
#include "gateway.h"

enum { MAX_DELAY_MS = 30000 };

int retry_delay(int base_ms, int attempt)
{
    if (base_ms <= 0 || attempt <= 0)
        return 0;
    int delay = base_ms * attempt;
    return delay < MAX_DELAY_MS ? delay : MAX_DELAY_MS;
}
