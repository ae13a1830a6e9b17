// proved
/* CBMC takes enums to be signed, and clang does not. */
enum mode { OFF, SLOW, FAST, MODES };

static enum mode mode, history[2];

int set_mode(enum mode wanted)
{
    if (wanted >= MODES)
        return -1;
    history[0] = mode;
    mode = wanted;
    return 0;
}

long was_moving(void) { return history[0] > OFF ? mode : -1L; }
