package io.varve.hadoop.submit;

import com.google.common.primitives.Longs;
import java.util.HexFormat;
import org.apache.hadoop.mapreduce.JobID;

/**
 * Converts job ids. Both forms hold the same number: in hex in Varve, and in decimal, as its programs expect, in
 * Hadoop.
 */
public final class JobIds {
    private static final String PREFIX = "job-";
    private static final int DIGITS = 12;

    private JobIds() {}

    public static JobID inHadoop(String id) {
        return new org.apache.hadoop.mapred.JobID(
                Long.toString(HexFormat.fromHexDigitsToLong(id.substring(PREFIX.length()))), 1);
    }

    public static String inVarve(JobID id) {
        Long number = Longs.tryParse(id.getJtIdentifier());
        if (number == null) {
            return id.toString();
        }
        // Another sequence number, or a number too long for the digits, names no job, and must not reach this one.
        String converted = PREFIX + HexFormat.of().toHexDigits(number, DIGITS);
        return inHadoop(converted).toString().equals(id.toString()) ? converted : id.toString();
    }
}
