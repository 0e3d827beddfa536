#!/usr/bin/env bash
# Runs inside a clean Debian with the packages in /tmp: a rollout without invites, a login, the window, a purge and a TPM.
set -euo pipefail
# shellcheck source=Tests/Peers/steps.sh
source /tmp/steps.sh
export CURFEW_ADMIN_PROFILE=/var/lib/curfew-server/admin.yaml

# No systemd runs here, so each unit's command is started as its user.
start() {
    local unit=/lib/systemd/system/$1.service
    as "$(sed -n 's/^User=//p' "$unit")" sh -c "exec $(sed -n 's/^ExecStart=//p' "$unit")" 2>>"/tmp/$1.log" &
}

start_device() {
    sed -i 's|^device_key:.*|device_key: software:/var/lib/curfew-keys/key|' /etc/curfew/curfewd.yaml
    printf 'server: https://127.0.0.1:19443\nfingerprint: %s\n' "$fingerprint" >>/etc/curfew/curfewd.yaml
    command install -d -o _curfew /run/curfew
    start curfewd
    soon curfew status
}

open_the_window() (
    install xvfb xdotool dbus-daemon fonts-dejavu-core
    Xvfb -displayfd 3 -nolisten tcp -nolisten local 3>display 2>xvfb.log &
    soon test -s display
    DISPLAY=:$(<display)
    export DISPLAY
    as amara dbus-run-session env GSK_RENDERER=cairo GTK_A11Y=none G_DEBUG=fatal-criticals curfew agent 2>window.log &
    window=$(timeout 60 xdotool search --sync --onlyvisible --name '^Curfew$') || fail "the window opens"
    sleep 2
    xdotool getwindowgeometry "$window" || fail "the window stays open"
    kill "$(xdotool getwindowpid "$window")" || fail "the window is still there: $(<window.log)"
)

install /tmp/curfew_*.deb
dpkg -s libgtk-4-1 >/dev/null 2>&1 && fail "a kiosk needs no GTK"
install /tmp/*.deb oathtool pamtester systemd procps
all_symbols_resolve /usr/bin/curfew{,-admin,-desktop,-server} /usr/sbin/curfewd /usr/lib/curfew-sandbox/* \
    /usr/lib/*/security/pam_curfew.so
faults=$(systemd-analyze verify --man=no curfewd.service curfew-server.service /usr/share/doc/curfew/curfew-disk.service 2>&1) || fail "$faults"
[[ -z $faults ]] || fail "$faults"
systemd-analyze security --offline=yes --threshold=25 curfewd.service curfew-server.service >/tmp/security; grep Overall /tmp/security

fingerprint=$(as _curfew-server curfew-server init --dir /var/lib/curfew-server --url https://127.0.0.1:19443 \
    --allow-software-keys | awk '$1 == "Fingerprint" { print $2 }')
[[ $(as _curfew-server sh -c 'cd && touch .pgpass && pwd') == /var/lib/curfew-server ]] || fail "the server has a home"
start curfew-server
soon curfew-admin policy set default self_enrol=true
start_device
for name in first amara stranger; do useradd --create-home "$name"; done
curfew-admin put ward/door code=4711
invite=$(curfew-admin user add amara)
curfew-admin share ward --user amara
sign_in first 0 "$invite"
sign_in amara 30 --user amara

pam-auth-update --enable curfew
pamtester login amara authenticate acct_mgmt <<<"$password"
[[ $(as amara curfew get ward/door code) == 4711 ]] || fail "a login unlocks"
open_the_window
curfew-admin user suspend amara
as amara curfew checkin && fail "a suspended device checks in"
pamtester login amara acct_mgmt && fail "a suspended user logs in"
pamtester login stranger acct_mgmt
pamtester login root acct_mgmt

pkill -x curfewd
soon test ! -e /run/curfew/socket
ln /var/lib/curfew-keys/key /var/lib/old-key
cp /var/lib/old-key /tmp/key-before
[[ $(curfew agent 2>&1) == *"There is no desktop here"* ]] || fail "curfew agent starts the window"
dpkg --purge curfew-desktop curfew 2>&1 | tee /tmp/purge.log
grep -q 'could not be destroyed' /tmp/purge.log && fail "the purge reaches the keys"
cmp -s /var/lib/old-key /tmp/key-before && fail "the key file is overwritten"
pamtester login amara acct_mgmt
install /tmp/curfew_*.deb
start_device
[[ $(as amara curfew status --json) == *'"reason":"never"'* ]] || fail "a fresh install starts empty"
use_a_tpm stranger
use_the_sandbox stranger
use_the_library stranger /usr/share/doc/libcurfew-dev
echo "The packages work."
