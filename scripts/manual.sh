# shellcheck shell=bash
# Runs the commands of the pages in $manuals on the machines of containers.sh. Source this after that.
# shellcheck disable=SC2154 # The caller sets manuals, and containers.sh sets site.

followed=0
tokens=()

say() {
  printf '\n== %d s: %s\n' "$SECONDS" "$1"
}

check() { # WHAT [USER@]MACHINE SCRIPT
  say "$1"
  on "$2" "$3"
}

# The manual's commands start with a prompt such as "admin@box1$ ". TOKEN stands for the oldest unused join token.
commands_under() {
  awk -v heading="$1" '/^## / { wanted = heading == "" || $0 == "## " heading } wanted && /^[a-z]+@[a-z0-9]+\$ /' "${manuals[@]}"
}

follow() { # HEADING
  local line command
  say "the manual: $1"
  while read -r line; do
    echo "$line"
    command=${line#*\$ }
    if [[ $command == *TOKEN* ]]; then
      command=${command/TOKEN/${tokens[0]}}
      tokens=("${tokens[@]:1}")
    fi
    on "${line%%\$ *}" "$command" 2>&1 | tee "$site/output"
    mapfile -t -O "${#tokens[@]}" tokens < <(grep -Eo '(host|user)-[a-z2-7]{48}' "$site/output")
    followed=$((followed + 1))
  done < <(commands_under "$1")
}

# A machine with the two users of the manual, and the package in the admin's home.
add_host() { # NAME ADDRESS PACKAGE
  add_machine "$1" "$2"
  boot "$1"
  on "$1" 'useradd -m -s /bin/bash -u 1000 admin; useradd -m -s /bin/bash -u 1001 ada
    echo "admin ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/admin'
  install -m 644 "$3" "$site/$1/root/home/admin"
}
