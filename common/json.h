/* The places where JSON's strings and C's differ. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* The value as a C string; null unless it is a string without NUL. */
const char *json_as_text(const json_t *value);
/* The same for a member. `object` may be null, or not an object. */
const char *json_get_text(const json_t *object, const char *key);
/* A member that is an integer, or else 0. */
json_int_t json_get_integer(const json_t *object, const char *key);

/* A member of the message's `_meta`. */
json_t *meta_get(const json_t *message, const char *key);

/* Whether it nests no more than `levels` deep. jansson writes any depth but reads only 2,048, so a
 * value that was read may not survive being wrapped in another message. */
bool json_is_shallow(json_t *value, int levels);

/* Roughly the bytes that the value takes in memory. */
size_t json_footprint(json_t *value);

/* A string made of any bytes: NUL and what is not UTF-8 become replacement characters. */
json_t *json_from_bytes(const char *bytes, size_t length);
/* The same for a C string; null stays null. */
json_t *json_from_text(const char *text);

/* Appends the value as compact JSON, which never holds a line feed. */
void json_append(GString *out, const json_t *value);
/* Takes over the value, and writes it as one line, blocking. Leaves the cause in errno. */
bool json_write_line(int fd, json_t *value);
