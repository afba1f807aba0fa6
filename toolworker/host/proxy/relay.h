#pragma once

/* Copies bytes both ways between two sockets, until both have finished or either fails. */
void relay(int client, int server);
