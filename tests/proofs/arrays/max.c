// proved: When `n > 0`, `largest` shall ensure `exists i in 0..n: a[i] == result`.
// proved: `largest` shall ensure `forall i in 0..n: a[i] <= result`.
// broken: most = a[i] => most = a[i] + (i == 99)
#include <stddef.h>

unsigned largest(const unsigned *a, size_t n) {
    unsigned most = 0;
    for (size_t i = 0; i < n; i++)
        if (a[i] > most) most = a[i];
    return most;
}
