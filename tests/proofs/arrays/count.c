// proved: `count_zeroes` shall return `sum(i in 0..n: a[i] == 0)`.
// broken: a[i] == 0) zeroes => a[i] == 0 && zeroes < 255) zeroes
#include <stddef.h>

size_t count_zeroes(const short *a, size_t n) {
    size_t zeroes = 0;
    for (size_t i = 0; i < n; i++)
        if (a[i] == 0) zeroes++;
    return zeroes;
}
