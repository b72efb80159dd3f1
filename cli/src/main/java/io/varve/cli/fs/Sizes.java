package io.varve.cli.fs;

import java.math.BigInteger;
import java.util.Locale;

/** Sizes as Hadoop prints them. */
final class Sizes {
    private static final String PREFIXES = " KMGTPE";

    private Sizes() {}

    static String show(BigInteger bytes, boolean forPeople) {
        if (bytes.bitLength() < Long.SIZE) {
            return show(bytes.longValue(), forPeople);
        }
        return forPeople
                ? String.format(
                        Locale.ROOT,
                        bytes.getLowestSetBit() >= 60 ? "%.0f E" : "%.1f E",
                        Math.scalb(bytes.doubleValue(), -60))
                : bytes.toString();
    }

    /** Human-readable sizes look like "1023", "1 K" and "1.5 K". */
    static String show(long bytes, boolean forPeople) {
        if (!forPeople || bytes < 1024) {
            return Long.toString(bytes);
        }
        int power = (63 - Long.numberOfLeadingZeros(bytes)) / 10;
        long unit = 1L << (10 * power);
        if (bytes % unit == 0) {
            return bytes / unit + " " + PREFIXES.charAt(power);
        }
        long tenths = Math.round(10.0 * bytes / (double) unit);
        return tenths == 10_240
                ? "1.0 " + PREFIXES.charAt(power + 1)
                : tenths / 10 + "." + tenths % 10 + " " + PREFIXES.charAt(power);
    }
}
