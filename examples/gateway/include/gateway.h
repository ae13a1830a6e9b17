#ifndef GATEWAY_H
#define GATEWAY_H

#include <stdbool.h>

bool session_open(void);
bool session_close(void);

void stats_count(unsigned bytes);
unsigned long stats_bytes(void);
unsigned long stats_requests(void);

int retry_delay(int base_ms, int attempt);

#endif
