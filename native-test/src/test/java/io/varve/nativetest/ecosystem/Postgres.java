package io.varve.nativetest.ecosystem;

/** Debian's PostgreSQL in a sandbox. The user {@code postgres} needs no password. */
final class Postgres {
    static final String URL = "jdbc:postgresql://127.0.0.1/postgres";

    private final Sandbox sandbox;

    Postgres(Sandbox sandbox) {
        this.sandbox = sandbox;
        sandbox.set(
                "PG", sandbox.ok("ls -d /usr/lib/postgresql/*/bin | tail -n 1").strip());
        String asNobody = "setpriv --reuid nobody --regid nogroup --clear-groups ";
        sandbox.ok("install -d -o nobody pg; " + asNobody + "$PG/initdb -U postgres -E UTF8 --no-sync pg");
        sandbox.daemon("postgres", asNobody + "$PG/postgres -D pg -h 127.0.0.1 -k ''");
        sandbox.awaitLine("postgres", "ready to accept connections");
    }

    /** Returns the rows, with a bar between columns. */
    String sql(String statement) {
        sandbox.set("SQL", statement);
        return sandbox.ok("PGCLIENTENCODING=UTF8 $PG/psql -h 127.0.0.1 -U postgres -XAt -c \"$SQL\"");
    }
}
