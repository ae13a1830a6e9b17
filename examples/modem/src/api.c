/* Sends a reading over a modem that drains the battery while it is on. */
#define TRIES 3

extern int modem_on(void);
extern int modem_send(int reading);
extern void modem_off(void);

int report(int reading)
{
    if (modem_on() != 0)
        return -1;
    int status = -1;
    for (int try = 0; try < TRIES && status != 0; try++)
        status = modem_send(reading);
    modem_off();
    return status == 0 ? 0 : -2;
}
