# shellcheck shell=bash
# Debian machines with real systemd, in containers on a network of their own. Source this as root, in new mount and
# network namespaces, so that nothing of the network or the mounts is left when the caller has gone.

cache=${VARVE_TEST_CACHE:-/var/cache/varve-test}
dependencies=(default-jre-headless fuse3 libisal2 sudo)
# Named after its packages, so that a new dependency makes a new image.
image=$cache/bookworm-$(cksum <<<"${dependencies[*]}" | cut -d ' ' -f 1)
declare -A addresses

# Builds the machines' common image once. It includes the package's dependencies, since the machines cannot reach a mirror.
make_image() {
  [[ ! -d $image ]] || return 0
  echo "Making a Debian image in $image; this takes some minutes, once."
  mkdir -p "$cache"
  rm -rf --one-file-system "$image.new"
  debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,iproute2,procps bookworm "$image.new" >"$cache/log"
  unshare --mount --pid --fork --mount-proc="$image.new/proc" chroot "$image.new" \
    env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${dependencies[@]}" \
    >>"$cache/log" 2>&1
  mv "$image.new" "$image"
}

# Each machine's systemd gets a cgroup of its own, below the caller's.
prepare_site() {
  site=$(mktemp -d "$cache/site.XXXXXX")
  mount -t tmpfs tmpfs /run
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  cgroups=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/${site##*/}
  ip link add switch type bridge
  ip link set switch up
}

add_machine() { # NAME ADDRESS
  local root=$site/$1/root
  addresses[$1]=$2
  mkdir -p "$site/$1"/{changes,work,root} "$cgroups/$1"
  mount -t overlay overlay -o "lowerdir=$image,upperdir=$site/$1/changes,workdir=$site/$1/work" "$root"
  echo "$1" >"$root/etc/hostname"
  printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$1" >"$root/etc/hosts"
  tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
  ip netns add "$1"
  ip link add "$1" type veth peer name eth0 netns "$1"
  ip link set "$1" master switch up
  ip -n "$1" address add "$2/24" dev eth0
  ip -n "$1" link set eth0 up
  ip -n "$1" link set lo up
}

# Returns when the boot has finished.
boot() { # NAME
  (
    echo "$BASHPID" >"$cgroups/$1/cgroup.procs"
    exec systemd-nspawn --quiet --boot --register=no --keep-unit --link-journal=no --resolv-conf=off --console=read-only \
      --directory "$site/$1/root" --machine "$1" --network-namespace-path "/run/netns/$1" --bind /dev/fuse
  ) </dev/null >>"$site/$1/console" 2>&1 &
  echo $! >"$site/$1/pid"
  eventually 180 "$1 has booted" has_booted "$1"
}

has_booted() {
  [[ $(on "$1" 'systemctl is-system-running') == @(running|degraded) ]]
}

init_of() {
  pgrep --parent "$(<"$site/$1/pid")" --exact systemd
}

on() { # [USER@]NAME SCRIPT
  local user=root init
  [[ $1 != *@* ]] || user=${1%@*}
  init=$(init_of "${1#*@}") || return
  timeout 400 nsenter --target "$init" --all --root --wd env -i PATH=/usr/sbin:/usr/bin \
    runuser --login "$user" --command "set -eo pipefail; $2" </dev/null
}

await_halt() {
  wait "$(<"$site/$1/pid")" || true
}

power_off() {
  kill -s RTMIN+4 "$(init_of "$1")"
  await_halt "$1"
}

remove_site() {
  local name
  for name in "${!addresses[@]}"; do
    if [[ -f $site/$name/pid ]]; then
      kill -KILL "$(init_of "$name")" 2>/dev/null || true
      await_halt "$name"
    fi
    umount --lazy "$site/$name/root"
  done
  find "$cgroups" -depth -type d -delete || true
  rm -rf --one-file-system "$site"
}

eventually() { # SECONDS WHAT COMMAND...
  local limit=$((SECONDS + $1)) what=$2
  shift 2
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > limit)); then
      echo "Waited in vain until $what." >&2
      return 1
    fi
    sleep 0.5
  done
}
