/* A network of the test program's own: it has a loopback interface, and no way out. */
#pragma once

#include "tests/support/scratch.h"

/* All three are on that interface. The first passes for an address on the internet. */
#define ISLAND_PUBLIC "192.88.99.1"
#define ISLAND_PRIVATE "10.0.0.5"
#define ISLAND_LINK_LOCAL "169.254.7.7"

/* Moves the program there, if this machine allows. Call it before any thread. one.test, two.test
 * and three.test are then ISLAND_PUBLIC, and inner.test is ISLAND_PRIVATE. */
void island_enter(void);
void need_island(void);
/* Listens on every address. `port` is 0 for one that the kernel chooses. */
int island_listen(int *port);
/* Whether the island's name server has had a query since the last call. It answers none. */
bool island_was_queried(void);
/* Starts a server that speaks first, with the line "greetings", and then echoes. It serves many at
 * once, until the test program ends. Returns its port. */
int island_greeter(void);
