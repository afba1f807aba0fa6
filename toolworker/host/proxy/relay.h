#pragma once

/* Carries bytes both ways between two sockets, until both have finished or either fails. After a
 * failure both are reset when closed, so that neither end takes it for the end of the data. */
void relay(int client, int server);
