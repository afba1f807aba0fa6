#include "toolworker/host/injector/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/text.h"
#include "policy/hosts.h"

enum {
	SERIAL_BITS = 127,
	LIFE_DAYS = 3650 /* a service may run for long, and the key ends with it */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)

/* `pairs` are names and values, as in x509v3_config(5). */
static bool add_extensions(X509 *certificate, X509 *issuer, const char *const *pairs)
{
	X509V3_CTX context = { 0 };

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; *pairs; pairs += 2) {
		g_autoptr(X509_EXTENSION) made =
			X509V3_EXT_nconf(NULL, &context, pairs[0], pairs[1]);

		if (!made || !X509_add_ext(certificate, made, -1))
			return false;
	}
	return true;
}

/* Without an issuer, it is its own. */
static X509 *issue(const char *name, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuers_key,
                   const char *const *extensions)
{
	g_autoptr(X509) made = X509_new();
	g_autoptr(BIGNUM) serial = BN_new();
	bool is_made = made && serial && X509_set_version(made, X509_VERSION_3) &&
	               BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
	               BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(made)) &&
	               X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, NULL) &&
	               X509_time_adj_ex(X509_getm_notAfter(made), LIFE_DAYS, 0, NULL) &&
	               X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
	                                          (const unsigned char *)name, -1, -1, 0) &&
	               X509_set_issuer_name(made, X509_get_subject_name(issuer ?: made)) &&
	               X509_set_pubkey(made, key) &&
	               add_extensions(made, issuer ?: made, extensions) &&
	               X509_sign(made, issuers_key, EVP_sha256());

	return is_made ? g_steal_pointer(&made) : NULL;
}

static char *alternative_names(json_t *hosts)
{
	GString *names = g_string_new(NULL);
	struct endpoint each;

	for (size_t i = 0; i < json_array_size(hosts); i++)
		if (endpoint_parse(json_as_text(json_array_get(hosts, i)), &each))
			g_string_append_printf(names, "%s%s:%s", names->len ? "," : "",
			                       g_hostname_is_ip_address(each.host) ? "IP" : "DNS",
			                       each.host);
	return g_string_free(names, false);
}

/* Of whichever is not null. */
static json_t *as_pem(X509 *certificate, EVP_PKEY *key)
{
	g_autoptr(BIO) memory = BIO_new(BIO_s_mem());
	char *text = NULL;

	if (!(certificate ? PEM_write_bio_X509(memory, certificate)
	                  : PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL)))
		return NULL;

	long length = BIO_get_mem_data(memory, &text);

	return json_stringn(text, length);
}

json_t *certificates_make(json_t *hosts, GError **error)
{
	g_autofree char *names = alternative_names(hosts);
	g_autoptr(EVP_PKEY) cas_key = EVP_EC_gen("P-256"), key = EVP_EC_gen("P-256");
	g_autoptr(X509) ca =
		issue("agentd jail CA", cas_key, NULL, cas_key,
	              WORDS("basicConstraints", "critical,CA:TRUE,pathlen:0", "keyUsage",
	                    "critical,keyCertSign", "subjectKeyIdentifier", "hash"));
	g_autoptr(X509) leaf =
		ca ? issue("agentd injector", key, ca, cas_key,
	                   WORDS("basicConstraints", "critical,CA:FALSE", "keyUsage",
	                         "critical,digitalSignature", "extendedKeyUsage", "serverAuth",
	                         "authorityKeyIdentifier", "keyid", "subjectAltName", names))
		   : NULL;
	json_t *made = leaf ? json_pack("{s:o, s:o, s:o}", "ca", as_pem(ca, NULL), "certificate",
	                                as_pem(leaf, NULL), "key", as_pem(NULL, key))
	                    : NULL;

	if (!made)
		failure(error, "cannot make a certificate: %s",
		        ERR_reason_error_string(ERR_get_error()) ?: "OpenSSL gives no reason");
	return made;
}
