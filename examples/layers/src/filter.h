/* Each takes three readings of a 12-bit sensor, and gives one. */
int blend(int a, int b, int c);
int smooth(int a, int b, int c);
int steady(int a, int b, int c);
