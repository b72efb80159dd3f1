package io.varve.fuse.libc;

import jnr.ffi.LibraryLoader;
import jnr.ffi.annotations.In;
import jnr.ffi.annotations.Out;

/** The system calls that Java lacks. Paths come from {@link NativeText#terminated}. */
public interface Libc {
    Libc INSTANCE = LibraryLoader.create(Libc.class).load("c");

    int umount2(@In byte[] path, int flags);

    int statfs(@In byte[] path, @Out byte[] result);

    int getpagesize();

    long writev(int descriptor, @In long[] addressesAndLengths, int count);

    /** The errno of this thread's latest native call. */
    static int errno() {
        return jnr.ffi.Runtime.getSystemRuntime().getLastError();
    }
}
