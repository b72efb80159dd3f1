package io.varve.fuse.cache;

/** What the mount can tell the kernel about an inode. Each makes the kernel ignore attributes that it has already asked for. */
public interface Kernel {
    /** Makes it ask again for the attributes and the ACLs. Never blocks. False if it does not have the inode. */
    boolean expireAttributes(long inode);

    /**
     * Also removes the pages of a range. It waits for those that are locked, as by a read, and writes back those that are
     * dirty.
     *
     * @param length zero for all from the offset on
     */
    void dropPages(long inode, long from, long length);

    /** Never lowers the size, and changes no byte. It waits if the last page is being read. False if it does not have the inode. */
    boolean raiseSize(long inode, long size);

    /** The file descriptor on which these messages are sent. */
    int descriptor();
}
