package io.varve.hadoop.fs;

import io.varve.client.model.UserNames;
import java.io.IOException;

/** Converts Hadoop's user and group names to Varve's numeric ids. */
final class Owners {
    private Owners() {}

    static int uid(String user) throws IOException {
        return UserNames.uid(user).orElseThrow(() -> unknown("user", user));
    }

    static int gid(String group) throws IOException {
        return UserNames.gid(group).orElseThrow(() -> unknown("group", group));
    }

    private static IOException unknown(String kind, String name) {
        return new IOException("This machine has no %s called '%s'; add one, or give a number.".formatted(kind, name));
    }
}
