"""EXPORT PATH COMMAND: opens a file over NFSv3, runs the command, and reads and appends through the same handle."""
import ctypes.util
import os
import subprocess
import sys

libnfs = ctypes.CDLL(ctypes.util.find_library("nfs"))
libnfs.nfs_init_context.restype = ctypes.c_void_p
libnfs.nfs_get_error.restype = ctypes.c_char_p
context = ctypes.c_void_p(libnfs.nfs_init_context())


def call(name, *arguments):
    result = getattr(libnfs, name)(context, *arguments)
    if result < 0:
        sys.exit(f"{name}: {libnfs.nfs_get_error(context)}")
    return result


def transfer(name, buffer, size):
    # libnfs 6, which added nfs_preadv, takes the buffer first.
    count = ctypes.c_uint64(size)
    return call(name, handle, *((buffer, count) if hasattr(libnfs, "nfs_preadv") else (count, buffer)))


export, path, command = sys.argv[1:]
handle = ctypes.c_void_p()
call("nfs_mount", b"127.0.0.1", export.encode())
call("nfs_open", path.encode(), os.O_RDWR, ctypes.byref(handle))
subprocess.run(["bash", "-ec", command], check=True)
content = ctypes.create_string_buffer(100)
transfer("nfs_read", content, 99)
print(content.value.decode().strip())
transfer("nfs_write", b"more\n", 5)
call("nfs_fsync", handle)
