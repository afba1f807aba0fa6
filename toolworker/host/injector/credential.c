#include "toolworker/host/injector/credential.h"

static const char **words_of(json_t *section, const char *key)
{
	json_t *list = json_object_get(section, key);
	const char **words = g_new0(const char *, json_array_size(list) + 1);

	for (size_t i = 0; i < json_array_size(list); i++)
		words[i] = json_as_text(json_array_get(list, i));
	return words;
}

static void credential_free(void *data)
{
	struct credential *credential = data;

	g_free(credential->hosts);
	g_free(credential->methods);
	g_free(credential->paths);
	g_free(credential->headers);
	g_free(credential);
}

GPtrArray *credentials_from_json(json_t *list)
{
	GPtrArray *all = g_ptr_array_new_with_free_func(credential_free);
	json_t *section;
	size_t i;

	json_array_foreach (list, i, section) {
		const struct credential credential = {
			.index = i,
			.name = json_get_text(section, "name"),
			.placeholder = json_get_text(section, "placeholder"),
			.variable = json_get_text(section, "variable"),
			.file = json_get_text(section, "file"),
			.command = json_get_text(section, "command"),
			.hosts = words_of(section, "hosts"),
			.methods = words_of(section, "methods"),
			.paths = words_of(section, "paths"),
			.headers = words_of(section, "headers"),
		};

		g_ptr_array_add(all, g_memdup2(&credential, sizeof credential));
	}
	return all;
}
