package io.varve.nativetest.bench;

import io.varve.nativetest.harness.Shell;

/**
 * A system that is being measured.
 *
 * @param functions shell functions that a workload's scripts may call
 */
record Contender(String name, Shell shell, String functions) {
    static final String VARVE = "Varve";
    static final String LIMIT = "the limit";

    void run(String script) {
        shell.ok(functions + "\n" + script);
    }

    double seconds(String script) {
        return Double.parseDouble(
                shell.ok(functions + "\nTIMEFORMAT=%R; { time { " + script + "; } >&3 2>&3; } 3>&2 2>&1"));
    }
}
