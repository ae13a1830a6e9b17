#include <stdlib.h>
#include <string.h>

static void *must_allocate(size_t size) {
    void *block;
    while (!(block = malloc(size))) {}
    return block;
}
static int sign(int x) { return (x > 0) - (x < 0); }
static long digest(const char *bytes, int count) {
    long sum = 0;
    while (count--) sum = sum * 131 + *bytes++;
    return sum;
}

long fills(unsigned char n, char byte) {
    short cells[4] = { 1, 2, 3, 4 };
    memset(cells, byte, n % 5 * sizeof(short));
    return cells[0] + cells[1] * 3 + cells[3] * 7;
}
long moves(unsigned char to, unsigned char from, unsigned char n) {
    char text[8] = "abcdefg";
    memmove(text + to % 4, text + from % 4, n % 5);
    return digest(text, 8);
}
long copies(unsigned char n) {
    struct pair { int a; long b; } from[3] = { { 1, 2 }, { 3, 4 }, { 5, 6 } }, to[3] = { 0 };
    memcpy(to, from, n % 4 * sizeof *to);
    return to[0].b + to[1].a * 10 + to[2].b * 100;
}
long strings(unsigned char n) {
    char text[8] = "zzzzzzz";
    strncpy(text, "abc", n % 7);
    long sum = digest(text, 8) + strlen(text) + strnlen(text, n % 4);
    return sum + strlen(strcpy(text, "hello" + n % 5));
}
int comparisons(char a, unsigned char n) {
    char text[4] = { 'a', a, 'c' };
    int one[2] = { 256, a }, two[2] = { 256, 513 };
    return sign(strcmp(text, "a\3c")) + 3 * sign(strncmp(text, "a\2d", n % 5)) + 9 * sign(memcmp(one, two, n % 3 * 4));
}
long duplicates(unsigned char n) {
    char *copy;
    while (!(copy = strdup("word" + n % 5))) {}
    long sum = digest(copy, 5 - n % 5);
    free(copy);
    return sum;
}
long grows(unsigned char n) {
    long *cells = must_allocate(16), *more;
    cells[0] = n, cells[1] = 2;
    while (!(more = realloc(cells, (n % 4 + 1) * sizeof *cells))) {}
    long sum = more[0] + (n % 4 ? more[1] : 0);
    free(more);
    return sum;
}
