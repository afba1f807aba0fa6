/* The tools that there are, and what a model is told about them. Nothing here runs one. */
#pragma once

#include "common/error.h"
#include "toolworker/tool.h"

typedef struct Catalogue Catalogue;

Catalogue *catalogue_new(void);
/* A connection's own: the same tools, and open to more. */
Catalogue *catalogue_extend(const Catalogue *base);
void catalogue_free(Catalogue *catalogue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalogue, catalogue_free)

/* The tool must outlive the catalogue. Fails on a bad or duplicate name, on a bad schema, and once
 * the definitions have been handed out. */
bool catalogue_add(Catalogue *catalogue, const struct tool *tool, GError **error);
/* `tools` ends with null. Adds all of them or none. */
bool catalogue_add_many(Catalogue *catalogue, const struct tool *const *tools, GError **error);
/* Adds an MCP server's tool, at any time. The caller has checked its name and its schema. */
void catalogue_adopt(Catalogue *catalogue, const struct tool *tool, json_t *schema);

/* MCP's list of tools, borrowed. From now on none of our own can be added. */
json_t *catalogue_definitions(Catalogue *catalogue);
/* Free the list, but not the names. */
const char **catalogue_names(const Catalogue *catalogue);
/* The error is a whole result: "Error: Unknown tool...". */
const struct tool *catalogue_find(const Catalogue *catalogue, const char *name, GError **error);
json_t *catalogue_schema(const Catalogue *catalogue, const char *name);
/* The text of the argument that best names a call, if it has one. */
const char *catalogue_subject(const Catalogue *catalogue, const char *name, json_t *arguments);
