// bounded: CBMC takes an enum to be signed
enum mode { OFF, ON, MODES };

int is_mode(int raw)
{
    enum mode mode = raw;
    return mode < MODES;
}
