#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

static struct { float level; union { int i; char c; } u; int bit : 1; int plain; char big[1 << 20], rest[]; } mixed;
static atomic_int atomic;
static _Thread_local int own;
static char huge[1 << 20], text[4];
extern int elsewhere;

int rest_still_works(void) { double unused; return ++mixed.plain; }
int floats(int a) { return a * 1.1; } //! unsupported: floating point
void assembly(void) { __asm__ volatile("" ::: "memory"); __asm__("cli"); } //! unsupported: inline assembly
int thread_local_variable(void) { return own; } //! unsupported: thread-local
int undefined(void) { return elsewhere; } //! unsupported: `elsewhere` is defined in none
int too_large(void) { return huge[0]; } //! unsupported: more than
int device(void) { return *(uint32_t *)0x40000000; } //! unsupported: fixed address
long address(void) { return (long)&text; } //! unsupported: address as an integer
void punned(void) { *(char *)&mixed.plain = 1; } //! unsupported: another type
void jumps(void) { jmp_buf to; if (!setjmp(to)) longjmp(to, 1); } //! unsupported: longjmp
int self(void) { return pthread_self() == 1; } //! unsupported: `pthread_self`
void unreachable(int a) { if (a == 2) __builtin_unreachable(); } //! unsupported: is reached
int own_is_set_first(void) { own = 1; return own; }
int only_where_it_runs(int a) { return a > 100 && a * 0.5 > 1 ? 1 : a < -100 ? (int)(a * 0.5) : 0; }
int float_test(double given) { return given > 0; } //! unsupported: floating point
int float_bits(void) { union { float f; int i; } u; u.f = 1; return u.i; } //! unsupported: another type
void partly_set(void) { struct { int a : 1, b : 1; } s; s.a = 0; if (s.b) return; } //! unsupported: beside it are unset
void odd_length(int n) { int cells[n ? 1 : 2]; } //! unsupported: variable-length
void odd_fence(int order) { atomic_load_explicit(&atomic, memory_order_relaxed); atomic_thread_fence(order); } //! unsupported: a fence
void ragged(void) { int cell; memcpy(&cell, text, 3); } //! unsupported: only some bytes
void address_bytes(void) { char *at = text, bytes[8]; memcpy(bytes, &at, 8); } //! unsupported: bytes of an address
int clients_arguments(int n, ...) { va_list rest; va_start(rest, n); return va_arg(rest, int); } //! unsupported: `va_arg`
static int ticks = 0.1 * 100;
int rounded_before_the_start(void) { return ticks; } //! unsupported: which `ticks` needs
void atomic_float(void) { atomic += 1.0; } //! unsupported: on an atomic
void renamed(void) __asm__("jumps"), optional(void) __attribute__((weak));
void second_name(void) { renamed(); } //! unsupported: `renamed`
int may_be_absent(void) { return optional != 0; } //! unsupported: the weak `optional`
