#include <stdint.h>
#include <string.h>

struct record { char tag; _Bool flag; short small; void *link; int large; };

static void copy(void *to, const void *from, unsigned size) {
    void *target = 0;
    const void *source = 0;
    if (size) target = to, source = from, memcpy(target, source, size);
}

static unsigned checksum(const void *data, int size) {
    unsigned sum = 0;
    for (const unsigned char *byte = data; size--; byte++) sum = sum * 3 + *byte;
    return sum;
}

int splits(int a) {
    unsigned char bytes[4];
    memcpy(bytes, &a, sizeof a);
    return bytes[0] - bytes[3];
}
long joins(short a, short b) {
    short halves[4] = { a, b, b, a };
    long whole;
    memcpy(&whole, halves, sizeof whole);
    return whole;
}
int reads_bytes(long a, short b) { return checksum(&a, sizeof a) ^ checksum(&b, sizeof b); }
int round_trip(int a) {
    struct record in = { a, a > 2, a / 3, (void *)5000, a }, out;
    char storage[2 * sizeof in];
    copy(storage + 3, &in, sizeof in);
    copy(&out, storage + 3, sizeof out);
    return out.tag + out.flag + out.small + (long)out.link + (out.large == a);
}
int copies_a_part(int a, unsigned char size) {
    int to[2] = { -1, -1 }, from[2] = { a, ~a };
    memcpy(to, from, size % 9);
    return to[0] ^ to[1] / 2;
}
int fills_a_part(unsigned char byte, unsigned char size) {
    int cells[2] = { 0x01020304, 0x05060708 };
    memset(cells, byte, size % 9);
    return cells[0] ^ cells[1] / 2;
}
int overlays(int a) {
    _Alignas(4) unsigned char packet[8] = { 0 };
    *(uint32_t *)(packet + 4) = a;
    return packet[5] + *(int16_t *)(packet + 6);
}
