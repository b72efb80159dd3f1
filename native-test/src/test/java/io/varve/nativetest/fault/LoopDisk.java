package io.varve.nativetest.fault;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;

/** An ext4 file system in a file, which can be filled, or lose its power. Closing its cluster unmounts it. */
public final class LoopDisk {
    private final Path path;
    private final Shell shell;

    private LoopDisk(Path path, Shell shell) {
        this.path = path;
        this.shell = shell;
    }

    /** Mounts an empty disk under that name in the cluster's folder. The size is as truncate(1) takes it. */
    public static LoopDisk create(LocalCluster cluster, String name, String size) {
        Path path = cluster.dir().resolve(name);
        LoopDisk disk = new LoopDisk(path, cluster.shell().with("AT", path).with("IMAGE", name + ".ext4"));
        disk.shell.with("SIZE", size).ok("""
                truncate -s "$SIZE" "$IMAGE"
                mkfs.ext4 -q -m 0 -b 4096 -E lazy_journal_init=1 "$IMAGE"
                mkdir -p "$AT"
                mount -o loop,noinit_itable "$IMAGE" "$AT"
                """);
        return disk;
    }

    public Path path() {
        return path;
    }

    /** Drops all that has not been synced and fails every later call: EXT4_IOC_SHUTDOWN without a flush of the journal. */
    public void cutPower() {
        shell.ok("""
                perl -e 'open(my $top, "<", $ENV{AT}) or die $!; my $flag = pack("L", 2); ioctl($top, 0x8004587D, $flag) or die $!'
                """);
    }

    /** Brings it back after a power cut; no process may have it open. */
    public void remount() {
        // On a new loop device: another mount namespace may still hold the dead file system on the old one.
        shell.ok("""
                umount "$AT"
                device=$(losetup --find --show "$IMAGE")
                trap 'losetup --detach "$device"' EXIT
                mount -o noinit_itable "$device" "$AT"
                """);
    }

    /** Takes all the space that is left, as another program on the same disk might. */
    public void fill() {
        shell.ok("""
                fallocate -l 1T "$AT/lost+found/filler" || true
                head -c 64M /dev/zero > "$AT/lost+found/rest" || true
                """);
    }

    public void unfill() {
        shell.ok("rm \"$AT\"/lost+found/{filler,rest}; sync -f \"$AT\"");
    }

    public long usedBytes() {
        return path.toFile().getTotalSpace() - path.toFile().getFreeSpace();
    }
}
