/* Loops over a caller's memory, of any length. */
int position(const int *values, int count, int wanted)
{
    for (int i = 0; i < count; i++)
        if (values[i] == wanted)
            return i;
    return -1;
}

void halve(unsigned *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] /= 2;
}

int has_colon(const char *text)
{
    for (unsigned long i = 0; text[i] != 0; i++)
        if (text[i] == ':')
            return 1;
    return 0;
}
