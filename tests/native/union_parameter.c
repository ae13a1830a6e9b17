union number { int whole; float real; };

int second(union number first, int second) { return second; }
