/* A filter in three layers, each of which applies the one below it several times. */
#include "filter.h"

int blend(int a, int b, int c)
{
    int low = a < c ? a : c, high = a < c ? c : a;
    int middle = b < low ? low : b > high ? high : b;
    return (middle + high) >> 1;
}

int smooth(int a, int b, int c)
{
    return blend(blend(a, a, b), blend(a, b, c), blend(b, c, c));
}

int steady(int a, int b, int c)
{
    return smooth(smooth(a, a, b), b, smooth(b, c, c));
}
