/* As `memory_order` numbers them. */
static int acquires(int order) { return order != 0 && order != 3; }

/* Clang turns each atomic operation into a call. No other thread runs between its read and its write. */
#define UPDATE(bits, type, name, updated) \
  type __tsan_atomic##bits##_##name(type *address, type operand) { \
    access(HERE, (char *)address, sizeof(type), 0); \
    type old = *address; \
    touch((char *)address, sizeof(type), 1); \
    *address = updated; \
    return old; \
  }

#define ATOMIC_HOOKS(bits, type) \
  type __tsan_atomic##bits##_load(type *address) { return access(HERE, (char *)address, sizeof(type), 0), *address; } \
  void __tsan_atomic##bits##_store(type *address, type value) { \
    access(HERE, (char *)address, sizeof(type), 1), *address = value; \
  } \
  type __tsan_atomic##bits##_compare_exchange_val(type *address, type wanted, type value, int order, int on_failure) { \
    /* The spec has a failure that orders less than a success as a load of its own. */ \
    if (acquires(order) != acquires(on_failure)) { \
      access(HERE, (char *)address, sizeof(type), 0); \
      if (*address != wanted) return *address; \
    } \
    access(HERE, (char *)address, sizeof(type), 0); \
    type old = *address; \
    if (old == wanted) touch((char *)address, sizeof(type), 1), *address = value; \
    return old; \
  } \
  UPDATE(bits, type, exchange, operand) \
  UPDATE(bits, type, fetch_add, old + operand) \
  UPDATE(bits, type, fetch_sub, old - operand) \
  UPDATE(bits, type, fetch_and, old & operand) \
  UPDATE(bits, type, fetch_or, old | operand) \
  UPDATE(bits, type, fetch_xor, old ^ operand) \
  UPDATE(bits, type, fetch_nand, ~(old & operand))
ATOMIC_HOOKS(8, unsigned char)
ATOMIC_HOOKS(16, unsigned short)
ATOMIC_HOOKS(32, unsigned)
ATOMIC_HOOKS(64, u64)
ATOMIC_HOOKS(128, unsigned __int128)

/* Runs are sequentially consistent. */
void __tsan_atomic_thread_fence(void) {}
void __tsan_atomic_signal_fence(void) {}
