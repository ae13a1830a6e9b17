//! What the engines that run the C know of the C library.

const PLAIN: &str = "rand random lrand48 time clock printf fprintf dprintf puts fputs putchar putc fputc fwrite \
    perror fflush srand srandom srand48 sleep usleep nanosleep syslog openlog closelog warn warnx setbuf strerror \
    fopen fclose getchar scanf fscanf";

/// Whether the spec says no more of the function than of any other that has no body, so that a stub will do.
pub fn is_plain(name: &str) -> bool {
    PLAIN.split(' ').any(|it| it == name) || name.starts_with("__VERIFIER_nondet_")
}
