#define _GNU_SOURCE
#include <arpa/inet.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define LATER(function) __attribute__((cleanup(function)))
#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define barrier() __asm__ __volatile__("" ::: "memory")

struct entry { int key; long link; };
struct flags { unsigned ready : 1, mode : 3, spare : 4; int other; };
static int trail;

static void note(int *digit) { trail = trail * 10 + *digit; }
static void forget(void *unused) { trail++; }

static int guarded(unsigned char how) {
    LATER(note) int first = 1;
    if (how == 0) return trail;
again:;
    LATER(note) int second = 2;
    if (how-- == 4) goto again;
    for (LATER(forget) int i = 0; i < 2; i++) {
        LATER(note) int third = 3 + i;
        if (how == 1) break;
        if (how == 2) continue;
        if (how == 4) return trail;
        third = 7;
    }
    return trail;
}

int cleans_up(unsigned char how) { int seen = guarded(how); return seen % 1000 + trail; }
int reads_once(int a) { barrier(); __asm__("rep; nop\n\t" "mfence"); return READ_ONCE(a); }
int counts_bits(unsigned a) { return __builtin_popcount(a) + 100 * __builtin_clz(a | 1) + 10000 * __builtin_ctzl(a | 1ul << 40); }
long swaps(unsigned a) { return htons(a) + ntohl(a) + __builtin_bswap64(a) / 3; }
int addresses(unsigned char i) {
    struct entry entries[3] = { { 5 }, { 6 }, { 7 } };
    long *link = &entries[i % 3].link;
    struct entry *found = (struct entry *)((uintptr_t)link - offsetof(struct entry, link));
    return found->key + ((uintptr_t)found - (uintptr_t)entries) + ((uintptr_t)link & 7) + ((uintptr_t)found > (uintptr_t)&entries[1]);
}
int sets_each_flag(unsigned char a) {
    struct flags flags;
    flags.ready = a;
    flags.other = 2;
    flags.mode = a >> 1;
    return flags.ready + flags.mode * flags.other;
}
int searches(char a) {
    char text[8] = "ab";
    strncat(strcat(text, "\1"), "\2\3\4", 2);
    char *found = strchr(text, a), *byte = memchr(text, a, 7);
    bzero(text, 1);
    return (found ? found - text : 9) + 10 * (byte ? byte - text : 9) + text[0];
}
int compares(short a) {
    struct { short x, y; int z; } left = { 1, a, 3 }, right = { 1, 2, 4 };
    return memcmp(&left, &right, sizeof left) < 0;
}

typedef long wide;
static wide same(wide a) { return a; }
static int __attribute__((overloadable)) pick(int a) { return 1; }
static int __attribute__((overloadable)) pick(long a) { return 2; }
long names_mean_what_they_did(int a) {
    typedef char wide;
    return same(a) + pick(a) + 10 * pick(1L);
}
