// Linux calls that Swift's Glibc module leaves out, and its variadic calls with fixed arguments.
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

// Declared here because the headers hide them without _GNU_SOURCE, which Glibc's module is built without.
int curfew_accept(int, struct sockaddr *, socklen_t *, int) __asm__("accept4");

void *curfew_find(const void *, size_t, const void *, size_t) __asm__("memmem");
int curfew_tune_heap(int, int) __asm__("mallopt");
int curfew_trim_heap(size_t) __asm__("malloc_trim");
int curfew_allocate(int, int, long, long) __asm__("fallocate");
int curfew_sync_range(int, long, long, unsigned) __asm__("sync_file_range");
int curfew_pipe(int[2], int) __asm__("pipe2");
int curfew_memory_file(const char *, unsigned) __asm__("memfd_create");
int curfew_lock_on_use(const void *, size_t, unsigned) __asm__("mlock2");
int curfew_close_from(posix_spawn_file_actions_t *, int) __asm__("posix_spawn_file_actions_addclosefrom_np");

static inline int curfew_free_space(const char *path, unsigned long *bytes, int *is_memory) {
    struct statfs status;
    if (statfs(path, &status) != 0) return -1;
    *bytes = status.f_bavail * status.f_bsize;
    *is_memory = status.f_type == 0x01021994; // TMPFS_MAGIC
    return 0;
}

static inline void curfew_wipe_on_free(void) { curfew_tune_heap(-6 /* M_PERTURB */, 0xFF); }

static inline int curfew_forbid_dumps(void) { return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); }

static inline int curfew_adopt_orphans(void) { return prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); }

static inline int curfew_peer_user(int socket, unsigned *user) {
    unsigned credentials[3] = {0}; // struct ucred: process, user, group
    socklen_t size = sizeof credentials;
    int status = getsockopt(socket, SOL_SOCKET, 17 /* SO_PEERCRED */, credentials, &size);
    *user = credentials[1];
    return status;
}

static inline int curfew_bind_route_events(int socket) {
    struct sockaddr_nl address = {
        .nl_family = AF_NETLINK,
        .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE,
    };
    return bind(socket, (struct sockaddr *)&address, sizeof address);
}

static inline int curfew_make_window(long size) {
    enum { CLOSE_ON_EXEC = 1, ALLOW_SEALING = 2, ADD_SEALS = 1033, SEAL_SEALS_AND_SIZE = 7 };
    int file = curfew_memory_file("curfew", CLOSE_ON_EXEC | ALLOW_SEALING);
    if (file < 0 || (ftruncate(file, size) == 0 && fcntl(file, ADD_SEALS, SEAL_SEALS_AND_SIZE) == 0)) return file;
    close(file);
    return -1;
}

struct curfew_rights {
    struct cmsghdr head;
    int file;
};

static inline long curfew_send_descriptor(int socket, int file) {
    struct curfew_rights rights = {{CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS}, file};
    struct iovec byte = {"", 1};
    struct msghdr message = {.msg_iov = &byte, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

static inline long curfew_receive_descriptor(int socket, int *file) {
    struct curfew_rights rights = {.file = -1};
    struct iovec byte = {&(char){0}, 1};
    struct msghdr message = {.msg_iov = &byte, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    long count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *file = rights.head.cmsg_type == SCM_RIGHTS ? rights.file : -1;
    return count;
}
