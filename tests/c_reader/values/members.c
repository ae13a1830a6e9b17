#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

struct flags { unsigned low : 3; int middle : 5; _Bool on : 1; unsigned : 0; unsigned long wide : 40; char after; };
static struct flags preset = { 5, -3, 1, 1ul << 39, 'a' };
union word { uint8_t byte; int16_t half; uint32_t whole; };
struct tagged { int kind; union { int number; void *pointer; }; union { struct { int x, y; } pair; int first; } shape; };
struct packet { short length; int data[]; };
struct sample { double level; int count; };

long bit_fields(int a, unsigned char b) {
    struct flags own = { .middle = a };
    own.low = b;
    own.low++;
    own.on = a;
    preset.middle += b;
    return (own.wide = a) + own.low * 3 + own.middle * 100 + own.on + preset.middle * 7 + preset.wide + preset.low;
}
long narrower_members(unsigned a, unsigned char b) {
    union word word = { .whole = a }, other = { .half = -2 };
    long half = word.half;
    word.byte = b;
    return half + word.whole + other.half;
}
long as_last_written(int a) {
    struct tagged it = { 1, { .pointer = &a } };
    long sum = *(int *)it.pointer;
    it.number = a / 2;
    it.shape.pair.y = 4;
    it.shape.first = 9;
    return sum + it.number + it.shape.pair.x + it.shape.pair.y;
}
long variable_length(unsigned char a) {
    int n = a % 5;
    long sum = 0;
    for (int round = 1; round < 3; round++) {
        short cells[(n + 1) * round];
        for (int i = 0; i < sizeof cells / sizeof *cells; i++) cells[i] = i;
        sum += cells[n] + sizeof cells;
    }
    return sum;
}
long flexible(unsigned char a) {
    struct packet *packet;
    while (!(packet = malloc(sizeof *packet + (a % 4 + 1) * sizeof(int)))) {}
    packet->length = a;
    packet->data[a % 4] = 7;
    long sum = packet->length + packet->data[a % 4];
    free(packet);
    return sum;
}
static long total(int count, ...) {
    va_list rest;
    long sum = 0;
    va_start(rest, count);
    while (count--) sum = sum * 3 + va_arg(rest, int);
    sum += *va_arg(rest, long *);
    va_end(rest);
    return sum;
}
long variadic(short a) { long last = 5; return total(2, a, 4, &last) + total(0, &last); }
static int first(const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    return va_arg(rest, int);
}
int after_a_known_pointer(int a) { return first("%d", a); }
static double scaled(double x) { return -x * 2.5; }
int floats_are_carried(short a) {
    struct sample one = { a, a }, two = one;
    two.level += scaled(one.level);
    return two.count;
}
long container_of_an_empty_member(int a) {
    struct holder { int value; struct {} mark; } holder = { a };
    return ((struct holder *)((char *)&holder.mark - offsetof(struct holder, mark)))->value;
}
