#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int halve(int x) { return x / 2; }
static int quarter(int x) { return x / 4; }
inline int even(int x) { return x / 2 * 2; }
static int (*scale)(int) = halve;
static const char *name = "first";
static time_t started;
static void *handle;
static int row[3], copy[3];

void *open_device(void);
_Noreturn void panic(const char *why);

void flip(void) {
  scale = scale == halve ? quarter : halve;
  name = "second";
}

int apply(int value) {
  fprintf(stderr, "%d\n", value);
  return abs(scale(even(value))) + name[1];
}

int roll(void) {
  time(&started);
  return rand() % 6;
}

int ask(void) {
  char word[4];
  int number;
  return scanf("%d %3s", &number, word) == 2 ? number / 2 + word[1] : 0;
}

int reopen(void) {
  puts("a");
  int first = puts("b"), second = puts("c");
  handle = open_device();
  return first < second && handle;
}

void refill(unsigned index) {
  memset(row, 0, sizeof row);
  row[index % 3] = 1;
  memcpy(copy, row, sizeof row);
}

void stop(int how) {
  if (how == 1) exit(1);
  if (how == 2) abort();
  if (how == 3) panic("three");
}

int wide(__int128 a, double ignored, __int128 b) { return b > 0 && a / b > 2; }
