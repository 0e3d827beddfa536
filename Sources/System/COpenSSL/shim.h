// OpenSSL, with functions in place of the macros that Swift cannot import.
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

static inline EVP_PKEY *curfew_generate_p256(void) { return EVP_EC_gen("P-256"); }

// X25519 comes first because a P-384 handshake costs five times as much.
static inline int curfew_require_tls13(SSL_CTX *context) {
    return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) && SSL_CTX_set1_groups_list(context, "X25519:P-256");
}

static inline void curfew_configure_server(SSL_CTX *context) {
    SSL_CTX_set_mode(context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_read_ahead(context, 1);
}

// Parameter lists are built by macros too.
static inline int curfew_derive(const char *name, const OSSL_PARAM *parameters, unsigned char *out, size_t size) {
    EVP_KDF *method = EVP_KDF_fetch(NULL, name, NULL);
    EVP_KDF_CTX *kdf = EVP_KDF_CTX_new(method);
    int status = EVP_KDF_derive(kdf, out, size, parameters);
    EVP_KDF_CTX_free(kdf);
    EVP_KDF_free(method);
    return status;
}

// It has the empty key, as only a state with a key can be copied.
static inline EVP_MAC_CTX *curfew_new_hmac(const char *digest) {
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string("digest", (char *)digest, 0), OSSL_PARAM_construct_end()};
    EVP_MAC *method = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *state = method ? EVP_MAC_CTX_new(method) : NULL;
    EVP_MAC_free(method);
    if (state && EVP_MAC_init(state, (const unsigned char *)"", 0, parameters) == 1) return state;
    EVP_MAC_CTX_free(state);
    return NULL;
}

static inline int curfew_kbkdf(const char *digest, const void *key, size_t key_size, const char *label,
                               const void *context, size_t context_size, unsigned char *out, size_t size) {
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string("mac", "HMAC", 0),
        OSSL_PARAM_construct_utf8_string("digest", (char *)digest, 0),
        OSSL_PARAM_construct_octet_string("key", (void *)key, key_size),
        OSSL_PARAM_construct_octet_string("salt", (void *)label, strlen(label)),
        OSSL_PARAM_construct_octet_string("info", (void *)context, context_size),
        OSSL_PARAM_construct_end(),
    };
    return curfew_derive("KBKDF", parameters, out, size);
}

static inline int curfew_sskdf(const char *digest, const void *key, size_t key_size, const void *info, size_t info_size,
                               unsigned char *out, size_t size) {
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string("digest", (char *)digest, 0),
        OSSL_PARAM_construct_octet_string("key", (void *)key, key_size),
        OSSL_PARAM_construct_octet_string("info", (void *)info, info_size),
        OSSL_PARAM_construct_end(),
    };
    return curfew_derive("SSKDF", parameters, out, size);
}

static inline struct stack_st_X509 *curfew_new_chain(void) { return sk_X509_new_null(); }
static inline int curfew_add_to_chain(struct stack_st_X509 *chain, X509 *link) { return sk_X509_push(chain, link); }
static inline void curfew_free_chain(struct stack_st_X509 *chain) { sk_X509_free(chain); }

static inline int curfew_oaep(EVP_PKEY *key, const void *label, size_t label_size, const unsigned char *secret,
                              size_t secret_size, unsigned char *out, size_t *size) {
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string("pad-mode", "oaep", 0),
        OSSL_PARAM_construct_utf8_string("digest", "SHA256", 0),
        OSSL_PARAM_construct_octet_string("oaep-label", (void *)label, label_size),
        OSSL_PARAM_construct_end(),
    };
    EVP_PKEY_CTX *rsa = EVP_PKEY_CTX_new(key, NULL);
    int status = EVP_PKEY_encrypt_init_ex(rsa, parameters) == 1 && EVP_PKEY_encrypt(rsa, out, size, secret, secret_size) == 1;
    EVP_PKEY_CTX_free(rsa);
    return status;
}
