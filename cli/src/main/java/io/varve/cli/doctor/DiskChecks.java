package io.varve.cli.doctor;

import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.Multimap;
import com.google.common.net.HostAndPort;
import io.varve.cli.daemon.Role;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.config.Units;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/** The data folders of the servers that belong on this machine. */
record DiskChecks(Config config) implements Findings.Check {
    private static final Pattern VOLATILE = Pattern.compile("tmpfs|ramfs");
    private static final Pattern REMOTE = Pattern.compile("nfs.*|cifs|smb.*|9p|fuse\\..*");
    private static final long FULL_BYTES = 256L << 20;
    private static final double LOW_SHARE = 0.05;

    @Override
    public void run(Findings findings) throws IOException {
        Multimap<FileStore, Path> disks = LinkedHashMultimap.create();
        Set<FileStore> lasting = new HashSet<>();
        boolean any = false;
        for (String name : config.sectionNames()) {
            Optional<Role> role = Role.ofSection(name);
            if (role.isEmpty()
                    || config.section(name).written(Setting.DATA) == null
                    || !isHere(config.section(name).get(Setting.LISTEN))) {
                continue;
            }
            any = true;
            for (Path folder : config.section(name).dataFolders()) {
                if (isUsable(findings, name, folder)) {
                    disks.put(Files.getFileStore(folder), folder);
                    if (role.get() == Role.META || role.get() == Role.CHUNK) {
                        lasting.add(Files.getFileStore(folder));
                    }
                }
            }
        }
        for (FileStore disk : disks.keySet()) {
            check(findings, disk, List.copyOf(disks.get(disk)), lasting.contains(disk));
        }
        if (!any) {
            findings.ok("No server keeps data on this machine.");
        }
    }

    private static boolean isUsable(Findings findings, String server, Path folder) throws IOException {
        if (Files.isDirectory(folder)) {
            return true;
        } else if (Files.notExists(folder)) {
            findings.warn(
                    "The data folder of %s, %s, does not exist.".formatted(server, folder),
                    "if the server has run before, mount its disk; if not, start it.");
        } else if (Files.exists(folder)) {
            findings.fault(
                    "The data folder of %s, %s, is not a folder.".formatted(server, folder),
                    "move that file away, or change 'data' in [%s].".formatted(server));
        } else {
            findings.warn("You may not look at %s.".formatted(folder), "run 'varve doctor' as root.");
        }
        return false;
    }

    private static void check(Findings findings, FileStore disk, List<Path> folders, boolean mustLast)
            throws IOException {
        String what = "The disk of " + folders.get(0)
                + (folders.size() > 1 ? " and %d more".formatted(folders.size() - 1) : "");
        long free = disk.getUsableSpace();
        String room =
                "%s has %s free of %s.".formatted(what, Units.describe(free), Units.describe(disk.getTotalSpace()));
        if (disk.isReadOnly()) {
            findings.fault(
                    what + " is read-only.",
                    "look for disk errors in 'dmesg', then mount it read-write or replace it.");
        } else if (mustLast && VOLATILE.matcher(disk.type()).matches()) {
            findings.fault(
                    "%s is %s, which a reboot empties.".formatted(what, disk.type()),
                    "stop the server, move its folder to a real disk, and set 'data' to that.");
        } else if (free < FULL_BYTES) {
            findings.fault(room, "delete files, empty the trash with 'varve trash empty /', or add a disk.");
        } else if (mustLast && REMOTE.matcher(disk.type()).matches()) {
            findings.warn(
                    "%s is %s, whose syncs may not last.".formatted(what, disk.type()),
                    "move the folder to a local disk.");
        } else if (free < LOW_SHARE * disk.getTotalSpace()) {
            findings.warn(room, "delete files, or add a disk.");
        } else {
            findings.ok(room);
        }
    }

    private static boolean isHere(String address) throws SocketException {
        try {
            InetAddress host =
                    InetAddress.getByName(HostAndPort.fromString(address).getHost());
            return host.isLoopbackAddress()
                    || host.isAnyLocalAddress()
                    || NetworkInterface.getByInetAddress(host) != null;
        } catch (UnknownHostException reportedAsUnreachable) {
            return false;
        }
    }
}
