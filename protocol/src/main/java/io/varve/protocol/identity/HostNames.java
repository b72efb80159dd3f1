package io.varve.protocol.identity;

import com.google.common.base.Ascii;
import com.google.common.net.InetAddresses;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;

/** Validates hosts' names and addresses, which end up in certificates, configurations and logs. */
public final class HostNames {
    private static final int SHOWN_CHARACTERS = 80;

    private HostNames() {}

    public static String name(String given) throws FsException {
        String name = Ascii.toLowerCase(given);
        if (!name.matches("[a-z0-9][a-z0-9._-]{0,56}")) {
            throw FsException.of(
                    Code.EINVAL,
                    "A host's name is up to 57 letters, digits, dots and dashes, not '%s'; give one with --name.",
                    Ascii.truncate(given, SHOWN_CHARACTERS, "..."));
        }
        return name;
    }

    public static String address(String given) throws FsException {
        String address = Ascii.toLowerCase(given);
        boolean numeric = InetAddresses.isInetAddress(address) && !address.contains("%");
        if (numeric
                ? InetAddresses.forString(address).isAnyLocalAddress()
                : !address.matches("[a-z0-9][a-z0-9._-]{0,252}")) {
            throw FsException.of(
                    Code.EINVAL,
                    "A host's address is an IP address or DNS name by which the others reach it, without a port, not '%s'.",
                    Ascii.truncate(given, SHOWN_CHARACTERS, "..."));
        }
        return address;
    }
}
