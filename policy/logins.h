/* Telling a login in the user's settings from the rest, so that the rest can go into the jail.
 * It goes by names and by shapes: a token that is just a folder in an address is not seen. */
#pragma once

#include <stdbool.h>

/* Whether a variable or a key of this name holds a login, or says how to fetch one. */
bool names_login(const char *name);
/* Whether the text has one that could not be cut out, such as password=... or a known token. */
bool holds_login(const char *text);
/* The text, less the user, password and query of each web address in it. */
char *urls_without_logins(const char *text);

/* A file of KEY=VALUE or KEY: VALUE lines, as INI, TOML and plain YAML are, less its comments, its
 * logins, its proxies and any [env] section. */
char *settings_without_logins(const char *text);
/* The same for Maven's settings.xml. */
char *xml_without_logins(const char *text);

/* Whether a file of this name, beside installed programs, is where they keep a login. */
bool is_login_file(const char *name);
