package io.varve.fuse.path;

import io.varve.fuse.core.Core;
import io.varve.fuse.core.Driver;
import io.varve.fuse.libc.NativeText;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import jnr.ffi.LibraryLoader;
import org.jspecify.annotations.Nullable;

/** The driver for jnr-fuse and libfuse 2, whose API works on paths. */
public final class JnrFuseDriver implements Driver {
    /** With this API the kernel takes successive files at one path for the same inode, so it must cache nothing. */
    private static final String OPTIONS =
            "direct_io,attr_timeout=0,entry_timeout=0,negative_timeout=0,use_ino,hard_remove,big_writes";

    private final LibFuse2 fuse;

    /** What jnr-fuse does not bind. Public because jnr-ffi implements it from another class loader. */
    public interface LibFuse2 {
        int fuse_interrupted();
    }

    private JnrFuseDriver(LibFuse2 fuse) {
        this.fuse = fuse;
    }

    /** Null where libfuse 2 is not installed. */
    public static @Nullable Driver load() {
        try {
            return new JnrFuseDriver(
                    LibraryLoader.create(LibFuse2.class).failImmediately().load("libfuse.so.2"));
        } catch (UnsatisfiedLinkError e) {
            return null;
        }
    }

    @Override
    public String fusermount() {
        return "fusermount";
    }

    @Override
    public CompletableFuture<Void> mount(Core core, Path mountPoint, String options) throws FsException {
        if (!Charset.defaultCharset().equals(StandardCharsets.ISO_8859_1)) {
            throw FsException.of(
                    Code.EINVAL,
                    "The jnr-fuse driver would mangle names unless Java runs with -Dfile.encoding=ISO-8859-1.");
        }
        CompletableFuture<Void> greeted = new CompletableFuture<>();
        PathOperations operations =
                new PathOperations(core, () -> fuse.fuse_interrupted() != 0, () -> greeted.complete(null));
        CompletableFuture<Void> ended = CompletableFuture.runAsync(
                () -> operations.serve(
                        "varve", "-f", "-o", argument(options + "," + OPTIONS), argument(mountPoint.toString())),
                loop -> Threads.named("varve-fuse").newThread(loop).start());
        return Driver.awaitGreeting(greeted, ended, mountPoint);
    }

    private static String argument(String text) {
        return NativeText.bytes(text).toString(StandardCharsets.ISO_8859_1);
    }
}
