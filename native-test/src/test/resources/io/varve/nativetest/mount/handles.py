"""Uses file handles as an NFS server does. A handle is written INODE:GENERATION. A failure prints its errno's name.

of PATH                    prints the handle
open MOUNT HANDLE          prints a file's content, or a directory's path within the mount and its names
append MOUNT HANDLE TEXT
"""
import ctypes
import errno
import os
import stat
import struct
import sys

libc = ctypes.CDLL(None, use_errno=True)
AT_FDCWD = -100
# A struct file_handle, with FUSE's three words.
LAYOUT, BYTES, TYPE = "IiIII", 12, 0x81


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def handle_of(path):
    buffer = ctypes.create_string_buffer(struct.pack(LAYOUT, BYTES, 0, 0, 0, 0))
    checked(libc.name_to_handle_at(AT_FDCWD, os.fsencode(path), buffer, ctypes.byref(ctypes.c_int()), 0))
    _, _, high, low, generation = struct.unpack_from(LAYOUT, buffer)
    return f"{high << 32 | low}:{generation}"


def open_handle(mount, handle, flags):
    inode, generation = map(int, handle.split(":"))
    packed = struct.pack(LAYOUT, BYTES, TYPE, inode >> 32, inode & 0xFFFFFFFF, generation)
    return checked(libc.open_by_handle_at(os.open(mount, os.O_RDONLY), packed, flags))


def show(mount, handle):
    fd = open_handle(mount, handle, os.O_RDONLY)
    if stat.S_ISDIR(os.fstat(fd).st_mode):
        return " ".join([os.path.relpath(os.readlink(f"/proc/self/fd/{fd}"), mount) + ":"] + os.listdir(fd))
    return os.read(fd, 1000).decode().strip()


def append(mount, handle, text):
    fd = open_handle(mount, handle, os.O_WRONLY | os.O_APPEND)
    os.write(fd, text.encode())
    os.close(fd)
    return "ok"


try:
    print({"of": handle_of, "open": show, "append": append}[sys.argv[1]](*sys.argv[2:]))
except OSError as failure:
    print(errno.errorcode[failure.errno])
