// violated: uninitialized
int pick(int mode) { int value; if (mode == 1) value = 10; else if (mode < 1) value = 20; return value; }
