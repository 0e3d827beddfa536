// Makes a program's disk, network and TPM fail, counts its Argon2 calls and gives it another boot id, from outside.
//
//   FAULTS=DIR LD_PRELOAD=./faults.so curfewd ...
//
// Each file in DIR is a switch, which is read at every call:
//   full         files cannot be made or grown (ENOSPC), but can be overwritten
//   fail-unlink  cache.db cannot be removed (EIO)
//   fail-read    files in a folder named gate cannot be read (EIO)
//   fail-sync    syncs fail (EIO)
//   fail-write   writes fail (EROFS)
//   no-network   connecting fails (ENETUNREACH)
//   dead-sockets connections made before the switch send nothing, as after a change of network
//   hold-sync    syncs wait, and `held` is made. If it holds a text, only those of files with that in their path
//   hold-kdf     Argon2 waits
//   cut          holds N: the Nth write from now is torn in half, and the program is killed
//   point        holds N and a mishap, for the Nth call from now that changes the disk. Each such call is listed in
//                DIR/calls. `kill` tears a write in half and kills the program, `io` fails that one call (EIO), and
//                `full` fails it and all that follow (ENOSPC), as a full copy-on-write file system can.
//   boot-id      stands in for the kernel's boot id
//   busy-chip          the TPM asks to be tried again
//   no-pin-index       the TPM has no indexes that count PINs
//   kill-at-increment  holds before or after: the program is killed there
//   kdf-milliseconds   holds N: Argon2 takes that long, whatever its cost
// Each Argon2 call adds one byte to DIR/kdf, and each step of a TPM counter one to DIR/increments.
#define _GNU_SOURCE
#include <argon2.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <tss2/tss2_esys.h>
#include <unistd.h>

#include "real.h"
enum { PATH_SIZE = 512, MAX_DESCRIPTORS = 65536, KILL = -1 };

static atomic_char is_old[MAX_DESCRIPTORS];

static const char *path_of(const char *name, char path[PATH_SIZE]) {
    const char *folder = getenv("FAULTS");
    snprintf(path, PATH_SIZE, "%s/%s", folder ? folder : "/nonexistent", name);
    return path;
}

static int is_on(const char *name) {
    char path[PATH_SIZE] = "";
    int saved = errno, found = access(path_of(name, path), F_OK) == 0;
    errno = saved;
    return found;
}

static void append(const char *name, const char *text) {
    char path[PATH_SIZE] = "";
    int file = REAL(open)(path_of(name, path), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (write(file, text, strlen(text)) < 0) abort();
    close(file);
}

static void mark(const char *name) { append(name, "."); }

static int fail(int number) {
    errno = number;
    return -1;
}

static int holds(const char *name, char text[16]) {
    char path[PATH_SIZE] = "";
    int file = REAL(open)(path_of(name, path), O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    ssize_t size = read(file, text, 15);
    close(file);
    return size > 0;
}

static int is_cut_due(void) {
    static atomic_int writes;
    char text[16] = "";
    return holds("cut", text) && ++writes == atoi(text);
}

static const char *path_behind(int file, char path[PATH_SIZE]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t size = readlink(link, path, PATH_SIZE - 1);
    path[size < 0 ? 0 : size] = 0;
    return path;
}

// What `point` has in store for this call: 0, an errno or KILL. The file is `path`, or else `file`.
static int mishap(const char *call, const char *path, int file) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    static int calls;
    char text[16] = "", behind[PATH_SIZE] = "", line[2 * PATH_SIZE], *kind;
    if (!holds("point", text)) return 0;
    long point = strtol(text, &kind, 10);
    snprintf(line, sizeof line, "%s %s\n", call, path ? path : path_behind(file, behind));
    pthread_mutex_lock(&turn);
    int number = ++calls;
    append("calls", line);
    pthread_mutex_unlock(&turn);
    if (strcmp(kind, " full") == 0) return number >= point ? ENOSPC : 0;
    if (strcmp(kind, " io") == 0) return number == point ? EIO : 0;
    return strcmp(kind, " kill") == 0 && number == point ? KILL : 0;
}

static int suffer(int number) {
    if (number == KILL) kill(getpid(), SIGKILL);
    return fail(number);
}

// Ends the calling function if `point` has something in store for it.
#define POINT(path, file)                          \
    do {                                           \
        int number = mishap(__func__, path, file); \
        if (number) return suffer(number);         \
    } while (0)

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    char other[PATH_SIZE] = "";
    if (strstr(path, "/random/boot_id") && is_on("boot-id")) path = path_of("boot-id", other);
    if ((flags & O_CREAT) && is_on("full") && access(path, F_OK) != 0) return fail(ENOSPC);
    if ((flags & O_CREAT) && access(path, F_OK) != 0) POINT(path, -1);
    return REAL(open)(path, flags, mode);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    struct stat status;
    if (is_on("fail-write")) return fail(EROFS);
    if (is_on("full") && fstat(file, &status) == 0 && offset + (off_t)size > status.st_size) return fail(ENOSPC);
    int number = is_cut_due() ? KILL : mishap(__func__, NULL, file);
    if (number == KILL) REAL(pwrite)(file, bytes, size / 2, offset);
    return number ? suffer(number) : REAL(pwrite)(file, bytes, size, offset);
}

ssize_t pread(int file, void *bytes, size_t size, off_t offset) {
    char path[PATH_SIZE] = "";
    if (is_on("fail-read") && strstr(path_behind(file, path), "/gate/")) return fail(EIO);
    return REAL(pread)(file, bytes, size, offset);
}

int rename(const char *from, const char *to) {
    POINT(to, -1);
    return REAL(rename)(from, to);
}

int mkdir(const char *path, mode_t mode) {
    POINT(path, -1);
    return REAL(mkdir)(path, mode);
}

int rmdir(const char *path) {
    POINT(path, -1);
    return REAL(rmdir)(path);
}

int ftruncate(int file, off_t size) {
    POINT(NULL, file);
    return REAL(ftruncate)(file, size);
}

int unlink(const char *path) {
    POINT(path, -1);
    return is_on("fail-unlink") && strstr(path, "cache.db") ? fail(EIO) : REAL(unlink)(path);
}

static int is_held(int file) {
    char part[16] = "", path[PATH_SIZE] = "";
    return is_on("hold-sync") && (!holds("hold-sync", part) || strstr(path_behind(file, path), part));
}

int fdatasync(int file) {
    POINT(NULL, file);
    if (is_held(file)) mark("held");
    while (is_held(file)) usleep(5000);
    return is_on("fail-sync") ? fail(EIO) : REAL(fdatasync)(file);
}

int fsync(int file) { return fdatasync(file); }

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size) {
    if (socket >= 0 && socket < MAX_DESCRIPTORS) is_old[socket] = !is_on("dead-sockets");
    return is_on("no-network") ? fail(ENETUNREACH) : REAL(connect)(socket, address, size);
}

ssize_t send(int socket, const void *bytes, size_t size, int flags) {
    int domain = 0;
    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    if (domain == AF_INET && socket < MAX_DESCRIPTORS && is_old[socket] && is_on("dead-sockets")) return size;
    return REAL(send)(socket, bytes, size, flags);
}

// SQLite calls these under their large-file names.
int open64(const char *, int, ...) __attribute__((alias("open")));
ssize_t pwrite64(int, const void *, size_t, off64_t) __attribute__((alias("pwrite")));
int ftruncate64(int, off64_t) __attribute__((alias("ftruncate")));

int argon2id_hash_raw(const uint32_t passes, const uint32_t memory, const uint32_t lanes, const void *password,
                      const size_t password_size, const void *salt, const size_t salt_size, void *hash,
                      const size_t hash_size) {
    mark("kdf");
    while (is_on("hold-kdf")) usleep(5000);
    char text[16] = "";
    int is_timed = holds("kdf-milliseconds", text);
    if (is_timed) usleep(atoi(text) * 1000);
    return REAL(argon2id_hash_raw)(passes, is_timed ? 64 : memory, is_timed ? 1 : lanes, password, password_size, salt,
                                   salt_size, hash, hash_size);
}

TSS2_RC Esys_NV_Increment(ESYS_CONTEXT *context, ESYS_TR auth, ESYS_TR index, ESYS_TR s1, ESYS_TR s2, ESYS_TR s3) {
    char when[16] = "";
    if (holds("kill-at-increment", when) && strcmp(when, "before") == 0) kill(getpid(), SIGKILL);
    mark("increments");
    TSS2_RC status = REAL(Esys_NV_Increment)(context, auth, index, s1, s2, s3);
    if (strcmp(when, "after") == 0) kill(getpid(), SIGKILL);
    return status;
}

TSS2_RC Esys_StartAuthSession(ESYS_CONTEXT *context, ESYS_TR salt, ESYS_TR bind, ESYS_TR s1, ESYS_TR s2, ESYS_TR s3,
                              const TPM2B_NONCE *nonce, TPM2_SE type, const TPMT_SYM_DEF *cipher, TPMI_ALG_HASH hash,
                              ESYS_TR *session) {
    if (is_on("busy-chip")) return TPM2_RC_RETRY;
    return REAL(Esys_StartAuthSession)(context, salt, bind, s1, s2, s3, nonce, type, cipher, hash, session);
}

TSS2_RC Esys_NV_DefineSpace(ESYS_CONTEXT *context, ESYS_TR owner, ESYS_TR s1, ESYS_TR s2, ESYS_TR s3,
                            const TPM2B_AUTH *auth, const TPM2B_NV_PUBLIC *area, ESYS_TR *index) {
    int kind = (area->nvPublic.attributes & TPMA_NV_TPM2_NT_MASK) >> TPMA_NV_TPM2_NT_SHIFT;
    if (kind == TPM2_NT_PIN_FAIL && is_on("no-pin-index")) return TPM2_RC_ATTRIBUTES + TPM2_RC_P + TPM2_RC_2;
    return REAL(Esys_NV_DefineSpace)(context, owner, s1, s2, s3, auth, area, index);
}
