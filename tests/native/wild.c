/* The test defines KEPT, MADE and PORT: its own files, and its own socket on the loopback interface. */
int system(const char *), unlink(const char *), creat(const char *, int), fork(void);
struct address { unsigned short family, port; unsigned char host[4], padding[8]; };
int socket(int, int, int), connect(int, const struct address *, unsigned);

int by_shell(void) { return system("touch " MADE); }
int by_file(void) { return creat(MADE, 0600); }
int by_unlink(void) { return unlink(KEPT); }
int by_fork(void) { return fork(); }

int by_socket(void) {
  struct address address = {2, PORT, {127, 0, 0, 1}};
  return connect(socket(2, 1, 0), &address, sizeof address);
}

void spin(int how) {
  /* more */
  while (how) {}
}
