// proved: `scale` shall ensure `forall i in 0..n: a[i] == old(a[i]) / 2`.
// broken: a[i] /= 2; => { a[i] /= 2; if (i == 80) a[0] = 0; }
#include <stddef.h>

void scale(unsigned *a, size_t n) {
    for (size_t i = 0; i < n; i++) a[i] /= 2;
}
