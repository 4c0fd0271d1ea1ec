#!/bin/sh
# For 'ptk record --every TIME -o %t.pb.gz --then to-pyroscope.sh': sends the pprof file $PTK_FILE
# to Pyroscope, and removes it once the server has accepted it. A file that was not sent stays.
#
#   PYROSCOPE_URL   the server, such as http://localhost:4040
#   SERVICE         the name under which the profiles appear
#   PART_SECONDS    the TIME of --every (default 60)
#   PYROSCOPE_AUTH  optional: USER:PASSWORD
#   PYROSCOPE_ORG   optional: the tenant of a server that has several
set -eu

server=${PYROSCOPE_URL:?}
until=$(stat -c %Y -- "$PTK_FILE")
from=$((until - ${PART_SECONDS:-60}))
# Pyroscope allows only these characters in a name. The query holds NAME{host=HOST}.
plain() { printf %s "$1" | tr -c 'A-Za-z0-9_.-' _; }
name="$(plain "$SERVICE")%7Bhost%3D$(plain "$(uname -n)")%7D"

# The secret goes through a pipe, because every user may read a command's arguments.
{
    [ -z "${PYROSCOPE_AUTH:-}" ] ||
        printf 'Authorization: Basic %s\n' "$(printf %s "$PYROSCOPE_AUTH" | base64 -w0)"
    [ -z "${PYROSCOPE_ORG:-}" ] || printf 'X-Scope-OrgID: %s\n' "$PYROSCOPE_ORG"
    echo 'Content-Type: application/octet-stream'
} | curl --silent --show-error --fail --max-time 30 --output /dev/null --header @- \
    --data-binary "@$PTK_FILE" \
    "${server%/}/ingest?format=pprof&spyName=ptk&from=$from&until=$until&name=$name"
rm -- "$PTK_FILE"
