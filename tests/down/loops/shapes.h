enum { ROWS = 30, COLUMNS = 12 };
