#include "agentd/model/endpoint.h"

#include "agentd/model/api.h"
#include "common/text.h"

static const char *from_environment(const char *name)
{
	const char *value = g_getenv(name);

	return value && *value ? value : NULL;
}

bool endpoint_find_url(Settings *settings, GError **error)
{
	const struct dialect *dialect = settings->provider->dialect;
	const char *configured = settings->config->model.base_url;
	const char *base = configured ?: from_environment(dialect->url_variable);
	g_autoptr(GUri) uri = g_uri_parse(base ?: dialect->usual_base_url,
	                                  G_URI_FLAGS_ENCODED | G_URI_FLAGS_HAS_PASSWORD, NULL);

	if (!uri || !g_strv_contains(WORDS("http", "https"), g_uri_get_scheme(uri)) ||
	    text_is_blank(g_uri_get_host(uri) ?: ""))
		return failure(error, "%s must be a URL that begins with http:// or https://",
		               configured ? "model.base_url" : dialect->url_variable);

	g_autofree char *path = g_build_path("/", "/", g_uri_get_path(uri), dialect->path, NULL);

	settings->url = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri),
	                           g_uri_get_userinfo(uri), g_uri_get_host(uri),
	                           g_uri_get_port(uri), path, g_uri_get_query(uri), NULL);
	settings->public_url =
		g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, g_uri_get_host(uri),
	                   g_uri_get_port(uri), path, NULL, NULL);
	return true;
}

/* A blank one is no key, and leaves the next source its turn. */
static bool take_key(Settings *settings, const char *text, const char *source, GError **error)
{
	g_autofree char *key = g_strstrip(g_strdup(text_skip_bom(text)));

	if (settings->key || !*key)
		return true;
	for (const char *c = key; *c; c++)
		if (!g_ascii_isgraph(*c)) /* it goes into a header */
			return failure(error, "%s must hold the API key alone, on one line",
			               source);
	settings->key = g_steal_pointer(&key);
	settings->key_source = g_strdup(source);
	return true;
}

static bool read_key(Settings *settings, const char *path, GError **error)
{
	g_autofree char *text = NULL;

	if (settings->key)
		return true;
	if (!g_file_get_contents(path, &text, NULL, error))
		return failure_within(error, "cannot read the API key");
	return take_key(settings, text, path, error);
}

static bool find_key(Settings *settings, GError **error)
{
	const struct dialect *dialect = settings->provider->dialect;
	const char *file = settings->config->model.key_file;
	const char *folder = from_environment("CREDENTIALS_DIRECTORY");
	g_autofree char *credential = folder ? g_build_filename(folder, "api-key", NULL) : NULL;
	bool has_credential = credential && g_file_test(credential, G_FILE_TEST_EXISTS);

	if (has_credential && !read_key(settings, credential, error))
		return false;
	if (file && !read_key(settings, file, error))
		return false;
	for (const char *const *name = dialect->key_variables; *name; name++)
		if (!take_key(settings, g_getenv(*name) ?: "", *name, error))
			return false;
	if (settings->key || (dialect->key_optional && !api_at_usual_address(settings)))
		return true;
	if (has_credential) /* a service does not see the environment of whoever reads this */
		return failure(error,
		               "there is no API key: put it in /etc/agentd/api-key, or for a user "
		               "unit in ~/.config/agentd/api-key, and restart the agentd service");
	return failure(error, "there is no API key: set %s, or name a file in model.key_file",
	               dialect->key_variables[0]);
}

void endpoint_find_key(Settings *settings)
{
	g_autoptr(GError) error = NULL;

	if (!find_key(settings, &error))
		settings->key_problem = g_strdup(error->message);
}
