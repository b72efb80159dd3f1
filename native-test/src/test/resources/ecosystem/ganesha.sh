# shellcheck shell=bash
# nfs-ganesha over a mount of its own. It and rpcbind keep their state in folders that only this machine sees.

url() { echo "nfs://127.0.0.1$SCRATCH/export$1?version=$VERSION${2:-}"; }

start_cluster() {
  mount -t tmpfs none /run
  mount -t tmpfs none /var/lib/nfs
  mkdir /run/rpcbind export
  rpcbind
  varve cluster up "$DIR" --no-web --chunk-servers 1 --block-size 4M >up.log
  mkdir -m 777 "$MNT/shared"
  varve mount export -o nfs,subdir=/shared >>up.log
  cat >ganesha.conf <<END
NFS_CORE_PARAM { Enable_NLM = false; Enable_RQUOTA = false; }
NFSV4 { Graceless = true; }
MDCACHE { Dir_Chunk = 0; }
EXPORT {
  Export_Id = 1;
  Path = $SCRATCH/export;
  Pseudo = $SCRATCH/export;
  Access_Type = RW;
  Squash = No_Root_Squash;
  Attr_Expiration_Time = 0;
  FSAL { Name = VFS; }
}
END
}

start_ganesha() {
  : >ganesha.log
  setsid ganesha.nfsd -F -f ganesha.conf -L "$SCRATCH/ganesha.log" -p "$SCRATCH/ganesha.pid" >>up.log 2>&1 &
  until grep -q FATAL ganesha.log; do grep -q 'NFS SERVER INITIALIZED' ganesha.log && return; sleep 0.3; done
  cat ganesha.log >&2
  false
}

# Afterwards neither the NFS server nor the kernel knows any of the mount's files.
forget_everything() {
  local pid
  pid=$(<ganesha.pid)
  kill -KILL "$pid"
  while [[ -e /proc/$pid ]]; do sleep 0.1; done
  mount -i --options-source disable -o remount export
  start_ganesha
}
