#include "toolworker/host/launcher/trust.h"

#include "toolworker/host/launcher/exposing.h"

#define BUNDLES "/etc/jail-certificates"
#define KEYSTORE BUNDLES "/java.jks"
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

/* Where each kind of client looks for the certificates to trust. */
static const char *const bundle_variables[] = {
	"SSL_CERT_FILE",
	"CURL_CA_BUNDLE",
	"GIT_SSL_CAINFO",
	"NODE_EXTRA_CA_CERTS",
	"REQUESTS_CA_BUNDLE",
	"CARGO_HTTP_CAINFO",
	"PIP_CERT",
	"AWS_CA_BUNDLE",
	"DENO_CERT",
	"NPM_CONFIG_CAFILE",
	NULL,
};

/* Nothing else of the file, which might hold a key too. */
static char *bundle_with(const char *ca, const char *path)
{
	GString *text = g_string_new(ca);
	g_autofree char *file = read_start(path, LARGEST_BUNDLE);

	for (char *at = file, *end;
	     at && (at = strstr(at, PEM_BEGIN)) && (end = strstr(at, PEM_END)); at = end)
		g_string_append_printf(text, "%.*s" PEM_END "\n", (int)(end - at), at);
	if (file)
		explicit_bzero(file, strlen(file));
	return g_string_free(text, false);
}

static void append_number(GString *out, uint64_t number, int bytes)
{
	while (bytes-- > 0)
		g_string_append_c(out, (char)(number >> 8 * bytes));
}

static void append_field(GString *out, int length_bytes, const void *field, size_t length)
{
	append_number(out, length, length_bytes);
	g_string_append_len(out, field, (ssize_t)length);
}

/* Over the password in UTF-16, which is that of Java's own store, and a fixed phrase. */
static void append_digest(GString *store)
{
	static const char prefix[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
	uint8_t digest[20];

	g_checksum_update(sum, (const uint8_t *)prefix, sizeof prefix - 1);
	g_checksum_update(sum, (const uint8_t *)store->str, (ssize_t)store->len);
	g_checksum_get_digest(sum, digest, &(size_t){ sizeof digest });
	g_string_append_len(store, (char *)digest, sizeof digest);
}

/* Java reads no PEM. This is the format of its JavaKeyStore, and no text. */
static json_t *as_keystore(const char *pem)
{
	g_auto(GStrv) parts = g_strsplit(pem, PEM_BEGIN, -1);
	g_autoptr(GString) store = g_string_new("\xfe\xed\xfe\xed");

	append_number(store, 2, 4); /* the version */
	append_number(store, g_strv_length(parts) - 1, 4);
	for (int i = 1; parts[i]; i++) {
		g_autofree char *alias = g_strdup_printf("%d", i);
		g_autofree char *digits = g_strndup(parts[i], strcspn(parts[i], "-"));
		size_t length;
		g_autofree uint8_t *certificate = g_base64_decode(digits, &length);

		append_number(store, 2, 4); /* a trusted certificate */
		append_field(store, 2, alias, strlen(alias));
		append_number(store, 0, 8); /* when it was added */
		append_field(store, 2, "X.509", strlen("X.509"));
		append_field(store, 4, certificate, length);
	}
	append_digest(store);
	return json_stringn_nocheck(store->str, store->len);
}

/* The user's own options come later, and so win. */
static void trust_in_java(Plan *plan, const char *ca, const char *bundle)
{
	const char *own = g_environ_getenv(plan->environment, "JAVA_TOOL_OPTIONS");
	g_autofree char *pem = bundle_with(ca, bundle);
	g_autofree char *options =
		g_strjoin(" ", "-Djavax.net.ssl.trustStore=" KEYSTORE, own, NULL);

	json_object_set_new(plan->etc_files, KEYSTORE, as_keystore(pem));
	plan->environment = g_environ_setenv(plan->environment, "JAVA_TOOL_OPTIONS", options, true);
}

/* The variables outrank the settings files, so they must bring what those would have. */
static char *with_named_certificates(const Plan *plan, const char *ca)
{
	char *all = g_strdup(ca);

	for (size_t i = 0; i < plan->named_files->len; i++) {
		g_autofree char *path = plan_resolve(plan, plan->named_files->pdata[i]),
				*before = all;

		all = bundle_with(before, path ?: "");
	}
	return all;
}

void trust_in_jail(Plan *plan, const char *own_ca, const char *bundle)
{
	g_autofree char *ca = with_named_certificates(plan, own_ca);

	for (const char *const *name = bundle_variables; *name; name++) {
		const char *named = g_environ_getenv(plan->environment, *name);
		g_autofree char *own = plan_resolve(plan, named ?: "");
		g_autofree char *key = workspace_key(own ?: bundle);
		g_autofree char *path = g_strdup_printf(BUNDLES "/%s.pem", key);

		if (named && !own)
			plan_leave_out(
				plan,
				"With a credential, $%s leads to the system's certificates, since tools can change %s",
				*name, named);
		if (!json_object_get(plan->etc_files, path)) {
			g_autofree char *text = bundle_with(ca, own ?: bundle);

			json_object_set_new(plan->etc_files, path, json_from_text(text));
		}
		plan->environment = g_environ_setenv(plan->environment, *name, path, true);
	}
	trust_in_java(plan, ca, bundle);
}
