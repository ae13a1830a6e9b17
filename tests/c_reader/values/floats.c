#include <time.h>

static const double half = 0.5;
static struct { float gain; double total; } state = { 1.25f, -3 };

static double mean(double a, double b) { return (a + b) / 2; }

int load_factor(unsigned char count, unsigned char capacity) { return count > capacity * 0.75; }
int truncates(short a) { return a * half - 1; }
int narrow(signed char a) { return (int)(a * state.gain) + (state.total < a); }
int accumulates(signed char a) {
    double sum = 0;
    for (int i = 0; i < 3; i++) sum += a;
    sum++;
    int whole = a;
    whole *= 2.5;
    return sum-- == 4 ? -sum : whole + !sum + (sum ? 2 : 0) + (_Bool)sum;
}
int through_calls(short a, short b) { return mean(a, b) >= 2.5; }
int seconds(int a, int b) { return difftime(a, b) < 1.0; }
