#include "agentd/model/endpoint.h"

#include "common/text.h"

bool endpoint_find_url(Settings *settings, const struct maker *maker, GError **error)
{
	const char *configured = settings->config->model.base_url;
	const char *base = configured ?: text_from_environment(maker->url_variable);
	GUri *uri = settings->base_url = g_uri_parse(
		base ?: maker->base_url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_HAS_PASSWORD, NULL);

	if (!uri || !g_strv_contains(WORDS("http", "https"), g_uri_get_scheme(uri)) ||
	    text_is_blank(g_uri_get_host(uri) ?: ""))
		return failure(error, "%s must be a URL that begins with http:// or https://",
		               configured ? "model.base_url" : maker->url_variable);
	return true;
}

char *endpoint_url(const Settings *settings, const char *path, enum secrecy secrecy)
{
	GUri *base = settings->base_url;
	g_autofree char *whole = g_build_path("/", "/", g_uri_get_path(base), path, NULL);
	bool all = secrecy == WITH_SECRETS;

	return g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(base),
	                  all ? g_uri_get_userinfo(base) : NULL, g_uri_get_host(base),
	                  g_uri_get_port(base), whole, all ? g_uri_get_query(base) : NULL, NULL);
}

bool endpoint_is_at(const Settings *settings, const char *domain)
{
	g_autofree char *host = g_ascii_strdown(g_uri_get_host(settings->base_url), -1);
	size_t before = strlen(host) - strlen(domain);

	return g_str_has_suffix(host, domain) && (before == 0 || host[before - 1] == '.');
}

/* An error never quotes the line, which may hold a secret. */
static bool add_headers(GStrvBuilder *headers, const char *const *lines, const char *source,
                        GError **error)
{
	for (size_t i = 0; lines[i]; i++) {
		g_autofree char *line = g_strstrip(g_strdup(lines[i]));

		if (*line &&
		    !g_regex_match_simple("^[-\\w!#$%&'*+.^`|~]+:[\t -~]+$", line, G_REGEX_RAW, 0))
			return failure(error, "%s: header %zu must be NAME: VALUE, in plain ASCII",
			               source, i + 1);
		if (*line)
			g_strv_builder_add(headers, line);
	}
	return true;
}

bool endpoint_find_headers(Settings *settings, const struct maker *maker, GError **error)
{
	const char *variable = maker->headers_variable;
	g_auto(GStrv) lines = g_strsplit(variable ? g_getenv(variable) ?: "" : "", "\n", -1);
	g_autoptr(GStrvBuilder) headers = g_strv_builder_new();

	if (!add_headers(headers, settings->config->model.headers, "model.headers", error) ||
	    !add_headers(headers, (const char *const *)lines, variable, error))
		return false;
	settings->headers = g_strv_builder_end(headers);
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

static bool find_key(Settings *settings, const struct maker *maker, GError **error)
{
	const char *file = settings->config->model.key_file;
	const char *folder = text_from_environment("CREDENTIALS_DIRECTORY");
	g_autofree char *credential = folder ? g_build_filename(folder, "api-key", NULL) : NULL;
	bool has_credential = credential && g_file_test(credential, G_FILE_TEST_EXISTS);

	if (has_credential && !read_key(settings, credential, error))
		return false;
	if (file && !read_key(settings, file, error))
		return false;
	for (const char *const *name = maker->key_variables; *name; name++)
		if (!take_key(settings, g_getenv(*name) ?: "", *name, error))
			return false;
	if (settings->key || (maker->key_optional && !endpoint_is_at(settings, maker->domain)))
		return true;
	if (has_credential) /* a service does not see the environment of whoever reads this */
		return failure(error,
		               "there is no API key: put it in /etc/agentd/api-key, or for a user "
		               "unit in ~/.config/agentd/api-key, and restart the agentd service");
	return failure(error, "there is no API key: set %s, or name a file in model.key_file",
	               maker->key_variables[0]);
}

void endpoint_find_key(Settings *settings, const struct maker *maker)
{
	g_autoptr(GError) error = NULL;

	if (!find_key(settings, maker, &error))
		settings->key_problem = g_strdup(error->message);
}
