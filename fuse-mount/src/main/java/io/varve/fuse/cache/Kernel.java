package io.varve.fuse.cache;

/** What the mount can tell the kernel about an inode. Each makes the kernel ignore attributes that it has already asked for. */
public interface Kernel {
    /** Makes it ask again for the attributes and the ACLs. Never blocks. False if it does not have the inode. */
    boolean expireAttributes(long inode);

    /** Also removes the pages from an offset on. It waits for those being read, and writes back those that are dirty. */
    void dropPages(long inode, long from);

    /** Never lowers the size, and changes no byte. It waits if the last page is being read. False if it does not have the inode. */
    boolean raiseSize(long inode, long size);
}
