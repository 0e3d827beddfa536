#include <uninorm.h>

static inline uint8_t *curfew_nfc(const uint8_t *text, size_t size, uint8_t *out, size_t *out_size) {
    return u8_normalize(UNINORM_NFC, text, size, out, out_size);
}
