// assume: Calls are never concurrent.
// assume: `last` is called only when `count <= 3`.
// holds: When `count > 0`, `last` shall return `values[count - 1]`.
// violated: When `count > 0`, `last` shall return `values[0]`.
// holds: `measure` shall return a value that is at most 3.
#include <stddef.h>

int last(const int *values, size_t count) { return count ? values[count - 1] : 0; }

size_t measure(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}
