// Linux calls that Swift's Glibc module leaves out, and its variadic calls with fixed arguments.
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <time.h>

// Declared here because the headers hide them without _GNU_SOURCE, which Glibc's module is built without.
int curfew_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *)
    __asm__("pthread_cond_clockwait");
int curfew_accept(int, struct sockaddr *, socklen_t *, int) __asm__("accept4");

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
