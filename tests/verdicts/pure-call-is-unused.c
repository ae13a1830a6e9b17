// The compiler may leave out a call that has no effect.
// holds: conformance
int weigh(int) __attribute__((pure));

int second(int item)
{
    weigh(0);
    return weigh(item);
}
