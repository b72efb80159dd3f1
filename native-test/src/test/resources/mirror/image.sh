#!/usr/bin/env bash
# Prints all that an exact copy of a directory must have, using only ordinary tools. Usage: image.sh DIR
set -euo pipefail
export LC_ALL=C
declare -a first
cd "$1"
each() { # COMMAND [TEST...]
  find . "${@:2}" -print0 | sort -z | xargs -0 -r bash -c "$1"' "$@"' each
}
each "stat --printf '%N %f %u:%g %s %b %t:%T %.9X %.9Y\n'"
each 'getfattr --no-dereference --dump --match=- --encoding=hex'
each sha256sum -type f
# Each name beside the first name of its inode.
find . ! -type d -printf '%i %p\0' | sort -z -k 2 |
  while IFS= read -r -d '' line; do
    inode=${line%% *}
    : "${first[inode]:=${line#* }}"
    printf '%q is %q\n' "${line#* }" "${first[inode]}"
  done
