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
int floats(int a) { return a * 1.5; } //! unsupported: floating point
void float_field(void) { mixed.level++; } //! unsupported: floating point
double float_result(double d) { return d; } //! unsupported: floating point
int unions(void) { return mixed.u.i; } //! unsupported: unions
int bit_fields(void) { return mixed.bit; } //! unsupported: bit-fields
int flexible(void) { return mixed.rest[0]; } //! unsupported: no length
void variable_length(int n) { int cells[n]; } //! unsupported: variable-length
int atomics(void) { return atomic_load(&atomic); } //! unsupported: atomics
void atomic_operator(void) { atomic++; } //! unsupported: atomics
void built_in(void) { __sync_synchronize(); } //! unsupported: `__sync_synchronize`
void assembly(void) { __asm__ volatile("" ::: "memory"); } //! unsupported: inline assembly
int thread_local_variable(void) { return own; } //! unsupported: thread-local
void error_number(void) { errno = EINVAL; } //! unsupported: `errno`
int undefined(void) { return elsewhere; } //! unsupported: `elsewhere` is defined in none
int too_large(void) { return huge[0]; } //! unsupported: more than
int device(void) { return *(volatile uint32_t *)0x40000000; } //! unsupported: fixed address
long address(void) { return (long)&text; } //! unsupported: address as an integer
int punned(void) { return *(char *)&mixed.plain; } //! unsupported: another type
int length(void) { return strlen(text); } //! unsupported: `strlen`
void part(int n) { memset(text, 0, n); } //! unsupported: constant number
void jumps(void) { jmp_buf to; setjmp(to); } //! unsupported: setjmp
void self(void) { pthread_self(); } //! unsupported: `pthread_self`
void unreachable(int a) { if (a == 2) __builtin_unreachable(); } //! unsupported: is reached
static void tidy(int *p) {}
void cleanup(void) { int x __attribute__((cleanup(tidy))) = 0; } //! unsupported: `cleanup`
static int first(int n, ...) { va_list rest; va_start(rest, n); return n; } //! unsupported
int variadic(void) { return first(1, 2); }
static void ignore(int *p) { (void)p; }
void ignored_pointer(int *p) { ignore(p); }
int client_pointer(int *p) { return *p; } //! unsupported: such as `p`
int tested_pointer(int *p) { return p == 0; } //! unsupported: such as `p`
int only_where_it_runs(int a) { return a > 100 && a * 0.5 > 1 ? 1 : a < -100 ? (int)(a * 0.5) : 0; }
