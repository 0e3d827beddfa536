// A PAM module that asks curfewd. It decides nothing itself, except who is left alone.
//
//   auth     [socket=PATH] [state=DIR] [unlock]    checks the password through the gate
//   account  [socket=PATH] [state=DIR]             refuses a user whose device is stale, suspended or erased
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <pwd.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

enum { JSON_FRAME = 1, RAW_FRAME = 2, TEXT_SIZE = 2048, PATIENCE_SECONDS = 60 };

static const char *option(int count, const char **arguments, const char *prefix, const char *fallback) {
    for (int index = 0; index < count; index++) {
        if (strncmp(arguments[index], prefix, strlen(prefix)) == 0) return arguments[index] + strlen(prefix);
    }
    return fallback;
}

static int transfer(int link, void *bytes, size_t size, int is_sending) {
    for (char *at = bytes; size > 0;) {
        ssize_t count = is_sending ? send(link, at, size, MSG_NOSIGNAL) : recv(link, at, size, 0);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return 0;
        at += count;
        size -= count;
    }
    return 1;
}

static int send_frame(int link, unsigned char kind, const char *text) {
    uint32_t size = htonl(strlen(text));
    return transfer(link, &size, 4, 1) && transfer(link, &kind, 1, 1) && transfer(link, (char *)text, strlen(text), 1);
}

// An answer is one letter and a message.
static int receive_answer(int link, char answer[TEXT_SIZE]) {
    uint32_t size = 0;
    unsigned char kind = 0;
    memset(answer, 0, TEXT_SIZE);
    return transfer(link, &size, 4, 0) && transfer(link, &kind, 1, 0) && kind == RAW_FRAME && size != 0 &&
           ntohl(size) < TEXT_SIZE && transfer(link, answer, ntohl(size), 0);
}

static int connect_to(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link < 0) return -1;
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(link, (struct sockaddr *)&address, sizeof address) == 0) return link;
    close(link);
    return -1;
}

// Returns the daemon's last letter, or 0 if it gave none.
static char converse(pam_handle_t *pam, int link, const char *request, char answer[TEXT_SIZE]) {
    if (!send_frame(link, JSON_FRAME, request) || !receive_answer(link, answer)) return 0;
    if (answer[0] != 'P') return answer[0];
    const char *password = NULL;
    if (pam_get_authtok(pam, PAM_AUTHTOK, &password, answer + 1) != PAM_SUCCESS || !password) password = "";
    return send_frame(link, RAW_FRAME, password) && receive_answer(link, answer) ? answer[0] : 0;
}

static int ask(pam_handle_t *pam, int flags, int count, const char **arguments, const char *command, int refusal) {
    const char *name = NULL;
    if (pam_get_user(pam, &name, NULL) != PAM_SUCCESS) return PAM_IGNORE;
    const struct passwd *user = pam_modutil_getpwnam(pam, name);
    if (!user || user->pw_uid == 0) return PAM_IGNORE;

    char request[160], answer[TEXT_SIZE] = "", folder[TEXT_SIZE];
    snprintf(request, sizeof request, "{\"version\":1,\"command\":\"%s\",\"uid\":%u}", command, user->pw_uid);
    int link = connect_to(option(count, arguments, "socket=", "/run/curfew/socket"));
    char letter = link < 0 ? 0 : converse(pam, link, request, answer);
    if (link >= 0) close(link);
    if (letter == 'Y') return PAM_SUCCESS;
    if (letter == 'I') return PAM_IGNORE;

    // Without the daemon, its folder tells who has ever enrolled.
    struct stat status;
    snprintf(folder, sizeof folder, "%s/enrolled/%u", option(count, arguments, "state=", "/var/lib/curfew"), user->pw_uid);
    if (letter != 'N' && stat(folder, &status) != 0 && errno == ENOENT) return PAM_IGNORE;
    const char *reason = letter == 'N' ? answer + 1 : "curfewd does not answer. Ask your administrator to start it.";
    pam_syslog(pam, LOG_NOTICE, "refused user %u: %s", user->pw_uid, reason);
    if (!(flags & PAM_SILENT)) pam_error(pam, "%s", reason);
    return letter == 'N' ? refusal : PAM_AUTHINFO_UNAVAIL;
}

int pam_sm_authenticate(pam_handle_t *pam, int flags, int count, const char **arguments) {
    const char *command = option(count, arguments, "unlock", NULL) ? "login_unlock" : "login_check";
    return ask(pam, flags, count, arguments, command, PAM_AUTH_ERR);
}

int pam_sm_acct_mgmt(pam_handle_t *pam, int flags, int count, const char **arguments) {
    return ask(pam, flags, count, arguments, "login_account", PAM_PERM_DENIED);
}

int pam_sm_setcred(pam_handle_t *pam, int flags, int count, const char **arguments) { return PAM_SUCCESS; }
