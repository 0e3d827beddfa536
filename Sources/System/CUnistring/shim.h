// This comes first, as libunistring renames the integer types that it uses.
#include <stdlib.h>

#include <unicase.h>
#include <uninorm.h>
#include <unistr.h>

static inline uint8_t *curfew_nfc(const uint8_t *text, size_t size, uint8_t *out, size_t *out_size) {
    return u8_normalize(UNINORM_NFC, text, size, out, out_size);
}

// Declared here because the header hides it without _GNU_SOURCE.
void *curfew_find(const void *, size_t, const void *, size_t) __asm__("memmem");

// One character at a time, so that no copy of the text is left in the library's own memory.
static inline size_t curfew_fold(const uint8_t *text, size_t size, uint8_t *out, size_t room) {
    size_t done = 0;
    for (size_t at = 0; at < size && done + 5 <= room;) {
        ucs4_t letter = text[at], parts[UC_DECOMPOSITION_MAX_LENGTH];
        at += letter < 128 ? 1 : u8_mbtouc(&letter, text + at, size - at);
        if (letter >= 0x300 && letter < 0x370) continue;
        while (letter >= 128 && uc_canonical_decomposition(letter, parts) == 2 && parts[1] < 0x370) letter = parts[0];
        if (letter == 0xDF) out[done++] = letter = 's'; // ß is ss
        letter = uc_tolower(uc_toupper(letter));
        // Letters with a stroke, and the curly apostrophe, which Unicode does not decompose.
        letter = letter == 0x142 ? 'l' : letter == 0xF8 ? 'o' : letter == 0x111 ? 'd' : letter == 0x2019 ? '\'' : letter;
        done += u8_uctomb(out + done, letter, 4);
    }
    return done;
}
