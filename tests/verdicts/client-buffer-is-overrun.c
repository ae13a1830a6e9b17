// assume: Calls are never concurrent.
// violated: memory
#include <stddef.h>

void clear(char *bytes, size_t length) {
    for (size_t i = 0; i <= length; i++) bytes[i] = 0;
}
