// bounded: assertion
#include <assert.h>
#include <stdint.h>

int main(void) {
    static char first, second;
    assert((uintptr_t)&first < (uintptr_t)&second);
}
