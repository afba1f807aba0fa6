#pragma once

/* Listens on 127.0.0.1, at a port that the kernel chooses. */
int loopback_listen(int *port);
