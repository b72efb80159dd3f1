# shellcheck shell=bash disable=SC2154
# The first process of a task. The daemon prepends the task's environment variables and varve_command to this script.

# Without a PID namespace, this is what ends the task when the daemon dies.
trap 'kill -KILL 0' TERM
# When memory runs out, the kernel should kill a task and not a server.
{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null

BASH_ENV=.varve/rules.sh /bin/bash -o pipefail -c "$varve_command" <&0 &
wait $!
status=$?
if [[ -s .varve/failed ]]; then
    read -r status <.varve/failed
fi
if ((status == 0 || status == 213)) || [[ ! -s .varve/failed && -e .varve/forgiven-$status ]]; then
    exit 0
fi

# The usual error for a script that was saved on Windows does not give the cause, so explain it.
while read -r program _; do
    file=$(type -P -- "$program") || continue
    IFS= read -r -n 256 first <"$file"
    case $first in
    '#!'*$'\r') echo "$program has Windows (CRLF) line endings, which break its #! line; save it with LF." ;;
    $'\xef\xbb\xbf#!'*) echo "$program has a byte order mark (BOM) before its #! line; save it without one." ;;
    esac
done <<<"${varve_command//[|;&(]/$'\n'}" >&2 2>/dev/null
exit "$status"
