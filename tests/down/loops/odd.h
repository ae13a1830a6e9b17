static inline unsigned halvings(unsigned n)
{
    unsigned count = 0;
    while (n > 1)
        n /= 2, count++;
    return count;
}
