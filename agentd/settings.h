/* The configuration, with all that it names already read. It never changes, so threads share it:
 * a reload makes a new one. */
#pragma once

#include "common/config.h"
#include "common/json.h"

typedef struct Settings {
	Config *config;
	char **workers;      /* the toolworkers' addresses, and folders of them */
	const char *ca_file; /* null for the system's certificates */
	const struct provider *provider;

	/* The provider fills in what it needs of these. */
	const struct dialect *dialect;
	GUri *base_url;
	char *public_url; /* where requests go, without a password, for messages */
	char **headers;   /* the user's own, as whole lines */
	char *key;
	char *key_source;
	char *key_problem; /* why there is no key, when one is needed */
	json_t *script;
} Settings;

/* `workers` come from the command line, and may be null. */
Settings *settings_load(const struct options *options, char **workers, GError **error);
/* The toolworkers' addresses, with each folder replaced by the NAME.sock files now in it. */
char **settings_workers(const Settings *settings);
Settings *settings_ref(Settings *settings);
void settings_unref(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_unref)
