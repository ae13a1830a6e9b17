#include <stddef.h>

unsigned any(void);

int weighted(void)
{
    int i = 1, j = 20;
    while (j >= i) {
        i += 2;
        j--;
    }
    return i + j;
}

int in_step(int x, int y)
{
    while (x > 0) {
        x--;
        y--;
    }
    return y;
}

unsigned wrapping(void)
{
    unsigned sent = 0, lost = 0, kept = 0;
    while (any()) {
        sent++;
        if (any())
            lost++;
        else
            kept++;
    }
    return sent - lost - kept;
}

size_t search(const int *items, size_t count, int wanted)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (items[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int last_marked(int n)
{
    int marked = 0;
    for (int i = 0; i < n; i++)
        if (any())
            marked = i;
    return marked;
}

int triangle(void)
{
    int last = 0;
    for (int row = 0; row < 5000; row++)
        for (int column = 0; column <= row; column += 4)
            last = column;
    return last;
}

int total(const short *samples, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += samples[i];
    return sum;
}

unsigned fill(unsigned room)
{
    unsigned used = 0;
    while (any()) {
        unsigned more = any();
        if (more <= room - used)
            used += more;
    }
    return used;
}
