#include <stdatomic.h>

static atomic_uint count;
static atomic_flag busy = ATOMIC_FLAG_INIT;
static unsigned char mask;
static long legacy;

unsigned add(unsigned amount) { return atomic_fetch_add(&count, amount); }

unsigned peek(void) { return count; }

void raise_to(unsigned level) {
  unsigned seen = atomic_load_explicit(&count, memory_order_relaxed);
  while (seen < level && !atomic_compare_exchange_weak_explicit(&count, &seen, level, memory_order_acquire, memory_order_relaxed)) {}
}

int claim(void) { return atomic_flag_test_and_set(&busy); }

void give_back(void) { atomic_flag_clear(&busy); }

int mark(unsigned char bits) { return __atomic_or_fetch(&mask, bits, __ATOMIC_SEQ_CST); }

int swap(long from, long to) { return __sync_bool_compare_and_swap(&legacy, from, to); }
