package io.varve.nativetest.harness;

import io.varve.cli.Main;
import java.net.URISyntaxException;
import java.nio.file.Path;

/** The checkout that is under test. */
public final class Project {
    private static final Path ROOT = findRoot();

    private Project() {}

    public static Path root() {
        return ROOT;
    }

    public static Path launcher() {
        return ROOT.resolve("bin/varve");
    }

    /**
     * Puts what bin/varve needs into the folder, where any user can run it, and returns the launcher there. Hard links
     * are preferred, because the JVM accepts the class archive only for the very jars that it was made from.
     */
    public static Path installInto(Path folder) {
        Shell.in(ROOT).with("TO", folder).ok("""
                mkdir -p "$TO"
                cp -Rl --parents bin cli/target/lib "$TO" 2>/dev/null || cp -R --parents bin cli/target/lib "$TO"
                chmod -R a+rX "$TO"
                """);
        return folder.resolve("bin/varve");
    }

    private static Path findRoot() {
        try {
            Path jar = Path.of(Main.class
                    .getProtectionDomain()
                    .getCodeSource()
                    .getLocation()
                    .toURI());
            if (!jar.endsWith("cli/target/lib/varve-cli.jar")) {
                throw new IllegalStateException("These tests run the packaged jars, which 'mvn test' leaves stale; use"
                        + " 'mvn -pl native-test -am verify -Dtest=...'.");
            }
            return jar.resolve("../../../..").normalize();
        } catch (URISyntaxException e) {
            throw new IllegalStateException(e);
        }
    }
}
