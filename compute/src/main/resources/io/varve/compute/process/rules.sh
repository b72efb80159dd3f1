# shellcheck shell=bash
# Sourced, through BASH_ENV, by the shell that runs a task's command. It records every failing exit status, but for two
# harmless ones: 141 (SIGPIPE) from a program that feeds another, and 213, which the grep wrappers below return for
# "no match".
unset BASH_ENV
varve_notes=$PWD/.varve

# The ERR trap: records a failure in a file for supervise.sh, and lets the command carry on.
varve_note() {
    local status place=1
    # Arithmetic exits with 1 when its result is zero, which is not a failure.
    [[ $# == 2 && $2 == 1 && $1 =~ ^(\(\(|let |expr ) ]] && return
    for status in "${@:2}"; do
        ((++place))
        if ((status == 0)); then
            continue
        fi
        # A subshell exits with a 141 that was already forgiven inside it. Under set -e, even a harmless status ends the
        # command early, so nothing is forgiven.
        if [[ $- != *e* ]] && { ((status == 213 || (status == 141 && place < $#))) ||
            [[ $status == 141 && $1 == \(* && -e $varve_notes/forgiven-141 ]]; }; then
            : >"$varve_notes/forgiven-$status"
        else
            echo "$((status == 213 ? 1 : status))" >>"$varve_notes/failed"
        fi
    done
}

# A command that inspects exit statuses must see the real ones, so it is judged by its own exit status alone.
if [[ $BASH_EXECUTION_STRING != *'$?'* && $BASH_EXECUTION_STRING != *PIPESTATUS* ]]; then
    for varve_grep in {,/bin/,/usr/bin/}{grep,egrep,fgrep,zgrep,rg}; do
        eval "function $varve_grep { command $varve_grep \"\$@\" || return \$((\$? == 1 ? 213 : \$?)); }"
    done
    set -o errtrace
    trap 'varve_note "$BASH_COMMAND" "${PIPESTATUS[@]}"' ERR
fi
