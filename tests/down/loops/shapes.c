/* Loops whose variables and heads in the spec are not plainly those of the C. */
#include <pthread.h>

#include "shapes.h"

#define EACH_ROW(row) for (row = 0; row < rows; row++)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned char grid[ROWS][COLUMNS];
static unsigned char wide[40], narrow[20], flags[3];
static unsigned rows;

static unsigned zeros(const unsigned char *cells, unsigned length)
{
    unsigned found = 0;
    for (unsigned i = 0; i < length; i++)
        if (cells[i] == 0)
            found++;
    return found;
}

static void fill(unsigned char *cells, unsigned length, unsigned char value)
{
    for (unsigned i = 0; i < length; i++)
        cells[i] = value;
}

void add_row(unsigned column, unsigned char value)
{
    pthread_mutex_lock(&lock);
    if (rows < ROWS && column < COLUMNS)
        grid[rows++][column] = value;
    pthread_mutex_unlock(&lock);
}

/* One helper twice in a function, and once more with a length that would be unrolled. */
unsigned both_zeros(void)
{
    pthread_mutex_lock(&lock);
    unsigned first = zeros(wide, 40);
    unsigned second = zeros(narrow, 20);
    pthread_mutex_unlock(&lock);
    return first + second;
}

unsigned flag_zeros(void)
{
    pthread_mutex_lock(&lock);
    unsigned found = zeros(flags, 3);
    pthread_mutex_unlock(&lock);
    return found;
}

void fill_wide(unsigned char value)
{
    pthread_mutex_lock(&lock);
    fill(wide, 40, value);
    pthread_mutex_unlock(&lock);
}

void fill_narrow(unsigned char value)
{
    pthread_mutex_lock(&lock);
    fill(narrow, 20, value);
    for (int i = 2; i >= 0; i--)
        flags[i] = 1;
    pthread_mutex_unlock(&lock);
}

/* Nested on one line, with one name for both counters. */
unsigned last_row_set(void)
{
    unsigned last = 0;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < rows; i++) { unsigned row = i; for (int i = 0; i < COLUMNS; i++) if (grid[row][i]) last = row; }
    pthread_mutex_unlock(&lock);
    return last;
}

/* Two on a line, of which one changes its parameter. */
unsigned halves(unsigned n)
{
    unsigned low = 0, high = 0;
    if (n > 100) while (n > 100) n--; else do high++; while (high < n);
    return low + n;
}

int first_blank_row(void)
{
    unsigned row;
    int found = -1;
    pthread_mutex_lock(&lock);
    EACH_ROW(row) {
        if (grid[row][0] != 0)
            continue;
        found = row;
        break;
    }
    pthread_mutex_unlock(&lock);
    return found;
}
