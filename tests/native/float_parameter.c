int second(double first, int second) { return second; }
