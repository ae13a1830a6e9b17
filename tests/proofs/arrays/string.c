// proved: memory
// broken: while (text[length]) => while (text[length] || length == 90)
#include <stddef.h>

size_t measure(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}
