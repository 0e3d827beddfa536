// logind through sd-bus, whose calls are variadic.
#include <fcntl.h>
#include <string.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#define CURFEW_LOGIND "org.freedesktop.login1"

static inline int curfew_follow_logind(sd_bus *bus) {
    return sd_bus_add_match(bus, NULL, "type='signal',sender='" CURFEW_LOGIND "'", NULL, NULL);
}

// A descriptor that delays sleep for as long as it is open, or -1.
static inline int curfew_delay_sleep(sd_bus *bus) {
    sd_bus_message *reply = NULL;
    int file = -1;
    if (sd_bus_call_method(bus, CURFEW_LOGIND, "/org/freedesktop/login1", CURFEW_LOGIND ".Manager", "Inhibit", NULL,
                           &reply, "ssss", "sleep", "Curfew", "Wiping keys", "delay") >= 0 &&
        sd_bus_message_read(reply, "h", &file) > 0)
        file = fcntl(file, F_DUPFD_CLOEXEC, 3);
    sd_bus_message_unref(reply);
    return file;
}

// 1 before a sleep, 0 after it, and -1 for any other message.
static inline int curfew_sleep_signal(sd_bus_message *message) {
    int is_going = -1;
    if (sd_bus_message_is_signal(message, CURFEW_LOGIND ".Manager", "PrepareForSleep") > 0)
        sd_bus_message_read(message, "b", &is_going);
    return is_going;
}

// The user whose screen this message locks, or -1.
static inline long curfew_locked_user(sd_bus *bus, sd_bus_message *message) {
    const char *session = CURFEW_LOGIND ".Session", *path = sd_bus_message_get_path(message), *changed = "", *ignored;
    int is_locked = sd_bus_message_is_signal(message, session, "Lock") > 0;
    if (sd_bus_message_is_signal(message, "org.freedesktop.DBus.Properties", "PropertiesChanged") > 0 &&
        sd_bus_message_read(message, "s", &changed) > 0 && strcmp(changed, session) == 0 &&
        sd_bus_message_enter_container(message, 'a', "{sv}") > 0) {
        while (sd_bus_message_enter_container(message, 'e', "sv") > 0 && sd_bus_message_read(message, "s", &changed) > 0) {
            if (strcmp(changed, "LockedHint") == 0) sd_bus_message_read(message, "v", "b", &is_locked);
            else sd_bus_message_skip(message, "v");
            sd_bus_message_exit_container(message);
        }
    }
    sd_bus_message *reply = NULL;
    unsigned user = 0;
    int is_known = is_locked && sd_bus_get_property(bus, CURFEW_LOGIND, path, session, "User", NULL, &reply, "(uo)") >= 0 &&
                   sd_bus_message_read(reply, "(uo)", &user, &ignored) > 0;
    sd_bus_message_unref(reply);
    return is_known ? (long)user : -1;
}
