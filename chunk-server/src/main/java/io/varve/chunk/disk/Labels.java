package io.varve.chunk.disk;

import com.google.common.primitives.Longs;
import io.varve.protocol.daemon.DataFolder;
import io.varve.protocol.daemon.Environment;
import java.io.IOException;

/** Numbers that are kept in a data folder's label. */
public final class Labels {

    private Labels() {}

    /** Zero if it has never been set. */
    public static long number(DataFolder folder, String key) throws IOException {
        String text = folder.get(key);
        Long number = Longs.tryParse(text == null ? "0" : text);
        if (number == null) {
            throw new IOException("the '" + key + "' in its label is damaged");
        }
        return number;
    }

    static long randomId(Environment environment) {
        return environment.secureRandom().nextLong(1, Long.MAX_VALUE);
    }
}
