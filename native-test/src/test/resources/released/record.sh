#!/usr/bin/env bash
# Fills a cluster using the `varve` on the path, and archives it as NAME.tar.gz beside this script. Run it as root, once for each release
# that changes a format.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
name=$1
dir=$(mktemp -d)
export VARVE_CONF=$dir/varve.conf
trap 'cd /; varve cluster down "$dir" >/dev/null; rm -rf --one-file-system "$dir"' EXIT

fill() {
  mkdir -p "$1/many" "$1/empty"
  seq 30000 >"$1/large"
  printf overwritten | dd of="$1/large" bs=1 seek=70000 conv=notrunc status=none
  printf end | dd of="$1/sparse" bs=1 seek=300000 status=none
  for n in $(seq 150); do echo "$n" >"$1/many/file-with-a-long-name-$n"; done
  echo bytes >"$1/$(printf 'caf\303\251 \377')"
  cp "$1/large" "$1/clone"
  ln "$1/large" "$1/second-name"
  ln -s large "$1/symlink"
  mkfifo "$1/fifo"
  setfattr -n user.colour -v grey "$1/large"
  setfacl -m u:1234:rw "$1/sparse"
  chown 1234:5678 "$1/clone"
  chmod 4751 "$1/clone"
  touch -d 2001-02-03 "$1/clone"
  varve quota set --names 1000 "/$1"
  varve snapshot create "/$1" before
  truncate -s 100000 "$1/large"
  mv "$1/many/file-with-a-long-name-1" "$1/moved"
  rm "$1/many/file-with-a-long-name-2"
  varve fs -rm "/$1/many/file-with-a-long-name-3"
  varve job stream -input "/$1/large" -output "/$1/counted" -mapper cat -reducer 'wc -l'
}

varve cluster up "$dir" --chunk-servers 1 --block-size 64K
cd "$dir/mnt"
fill in-checkpoint
# A backup makes a checkpoint, so what follows is in the log alone.
varve admin backup "$dir/backup"
fill in-log
bash "$here/describe.sh" >"$dir/description"
cd /
varve cluster down "$dir"
tar -C "$dir" --exclude ballast -czf "$here/$name.tar.gz" varve.conf keys meta-1 chunk-1 description
