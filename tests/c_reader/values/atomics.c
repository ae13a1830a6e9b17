#include <stdatomic.h>

static atomic_int count = 3;
static _Atomic unsigned char small;
static atomic_flag flag = ATOMIC_FLAG_INIT;
static int plain = 6, cells[3] = { 1, 2, 3 };
static int *_Atomic cursor = cells;
static char byte;

long operators(short a) {
    count += a;
    small = a;
    small *= 3;
    long old = count++;
    return old * 1000 + --count + small;
}
long wraps(int a) {
    atomic_store(&count, a);
    long old = atomic_fetch_add(&count, 2);
    return old + atomic_load_explicit(&count, memory_order_acquire);
}
long swaps(int a) {
    int expected = a;
    long swapped = atomic_compare_exchange_strong_explicit(&count, &expected, 9, memory_order_acq_rel, memory_order_relaxed);
    swapped = swapped * 100 + expected * 10;
    while (!atomic_compare_exchange_weak(&count, &expected, expected + 1)) {}
    return swapped + atomic_exchange(&count, 0);
}
int flags(void) {
    int first = atomic_flag_test_and_set(&flag), second = atomic_flag_test_and_set(&flag);
    atomic_flag_clear(&flag);
    int third = __atomic_test_and_set(&byte, __ATOMIC_SEQ_CST);
    return first + 2 * second + 4 * atomic_flag_test_and_set(&flag) + 8 * third + 16 * byte;
}
int pointers(void) { atomic_fetch_add(&cursor, 2); return *--cursor; }
long gnu(int a, unsigned char order) {
    int seen, wanted = 4;
    long sum = __atomic_xor_fetch(&plain, a, order % 6);
    sum += __atomic_fetch_nand(&plain, 12, __ATOMIC_RELAXED);
    __atomic_load(&plain, &seen, __ATOMIC_SEQ_CST);
    sum += __atomic_compare_exchange(&plain, &seen, &wanted, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    __atomic_exchange(&plain, &a, &wanted, __ATOMIC_SEQ_CST);
    return sum + seen + wanted + __atomic_load_n(&plain, __ATOMIC_RELAXED);
}
long legacy(int a) {
    long sum = __sync_val_compare_and_swap(&plain, a, 1);
    sum = sum * 10 + __sync_bool_compare_and_swap(&plain, 1, 2);
    sum = sum * 10 + __sync_sub_and_fetch(&plain, 1);
    sum = sum * 10 + __sync_lock_test_and_set(&plain, 7);
    __sync_lock_release(&plain);
    return sum + plain;
}
