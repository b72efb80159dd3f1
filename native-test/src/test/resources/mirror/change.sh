#!/usr/bin/env bash
# Changes a tree at random, in every way that a mirror could miss. A change that is refused is passed over.
# Usage: change.sh TREE OUTSIDE SEED COUNT
set -u
export LC_ALL=C
tree=$1 outside=$2 count=$4
RANDOM=$3
names=(a b c d 'with space' $'\xff\n' -x)

survey() {
  mapfile -d '' directories < <(find "$tree" "$outside" -type d -print0 | sort -z)
  mapfile -d '' files < <(find "$tree" "$outside" -type f -print0 | sort -z)
  mapfile -d '' all < <(find "$tree" "$outside" -mindepth 1 -print0 | sort -z)
}

# Bytes that depend only on the seed.
bytes() { # LENGTH TOKEN
  yes "$2" | head -c "$1"
}

change() {
  local dice=$((RANDOM % 100)) n=$RANDOM
  local new=${directories[RANDOM % ${#directories[@]}]}/${names[RANDOM % ${#names[@]}]}
  ((${#files[@]} > 3)) || dice=$((dice % 32))
  if ((dice < 12)); then
    mkdir "$new"
  elif ((dice < 28)); then
    [[ -e $new || -L $new ]] || bytes $((n % 4 == 0 ? n * 20 : n % 3000)) "$n" >"$new"
  elif ((dice < 30)); then
    ln -sT "../$n" "$new"
  elif ((dice < 32)); then
    mknod "$new" c 1 $((n % 9)) || mkfifo "$new"
  else
    change_existing "$dice" "$n" "$new"
  fi
}

change_existing() { # DICE NUMBER NEW-NAME
  local dice=$1 n=$2 new=$3 file=${files[RANDOM % ${#files[@]}]} any=${all[RANDOM % ${#all[@]}]} time size
  [[ -f $file && ! -L $file ]] || return 0
  if ((dice < 46)); then
    mv -T "$any" "$new"
  elif ((dice < 52)); then
    ln -T "$file" "$new"
  elif ((dice < 58)); then
    ln -T "$file" "$outside/link$n" && bytes 100 "$n" >>"$outside/link$n"
  elif ((dice < 62)); then
    rm -r "$any"
  elif ((dice < 74)); then
    # The size and the times stay.
    read -r size time < <(stat -c '%s %.9Y' "$file")
    ((size > 0)) && bytes 1 $((n % 9)) | dd of="$file" bs=1 seek=$((n % size)) conv=notrunc status=none
    touch -m -d "@$time" "$file"
  elif ((dice < 78)); then
    bytes 500 "$n" | dd of="$file" bs=1 seek=$((n * 100)) conv=notrunc status=none
  elif ((dice < 81)); then
    fallocate --punch-hole --offset $((n % 2000)) --length $((1 + n % 9000)) "$file"
  elif ((dice < 84)); then
    truncate --size $((n % 9000)) "$file"
  elif ((dice < 88)); then
    [[ -L $any ]] || chmod "$((n % 8))$((n / 8 % 8))$((n / 64 % 8))5" "$any"
  elif ((dice < 91)); then
    chown -h "$((n % 3)):$((n % 5))" "$any"
  elif ((dice < 94)); then
    touch -h -d "@$((n * 1000)).$n" "$any"
  elif ((dice < 97)); then
    setfattr -h -n "user.$((n % 2))" -v "$n" "$any"
  else
    setfacl -P -m "u:$((2000 + n % 2)):rw" "$any" && setfacl -P -d -m "g:$((2000 + n % 2)):rx" "$any"
  fi
}

for ((i = 0; i < count; i++)); do
  ((i % 5 != 0)) || survey
  change 2>/dev/null
done
exit 0
