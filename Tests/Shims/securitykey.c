// Shows libfido2 one security key while the socket $SECURITY_KEY exists, and carries its HID reports there.
//
//   SECURITY_KEY=PATH LD_PRELOAD=./securitykey.so curfewd ...
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fido.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void *open_key(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    int key = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(key, (struct sockaddr *)&address, sizeof address) == 0) return (void *)(intptr_t)key;
    close(key);
    return NULL;
}

static void close_key(void *key) { close((intptr_t)key); }

static int read_key(void *key, unsigned char *report, size_t size, int milliseconds) {
    (void)milliseconds;
    return read((intptr_t)key, report, size);
}

static int write_key(void *key, const unsigned char *report, size_t size) { return write((intptr_t)key, report, size); }

static const fido_dev_io_t socket_io = {open_key, close_key, read_key, write_key};

int fido_dev_info_manifest(fido_dev_info_t *list, size_t room, size_t *count) {
    const char *path = getenv("SECURITY_KEY");
    *count = room > 0 && path && access(path, F_OK) == 0;
    return *count ? fido_dev_info_set(list, 0, path, "Curfew", "mock", &socket_io, NULL) : FIDO_OK;
}

int fido_dev_open(fido_dev_t *device, const char *path) {
    fido_dev_set_io_functions(device, &socket_io);
    return ((__typeof__(&fido_dev_open))dlsym(RTLD_NEXT, "fido_dev_open"))(device, path);
}
