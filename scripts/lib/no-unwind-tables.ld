/* A panic aborts, so Rust code never unwinds. Its tables for that would be a fourteenth of the binary. */
SECTIONS { /DISCARD/ : { *.rcgu.o(.eh_frame) } } INSERT AFTER .text;
