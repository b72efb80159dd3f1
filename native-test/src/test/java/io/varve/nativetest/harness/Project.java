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
        return install("cli/target/lib", folder);
    }

    /** Also what job jars need. */
    public static Path installWithHadoopInto(Path folder) {
        return install("cli/target/lib hadoop/home hadoop/target/lib hadoop/target/varve-hadoop.jar", folder);
    }

    private static Path install(String jars, Path folder) {
        Shell.in(ROOT).with("JARS", jars).with("TO", folder).ok("""
                mkdir -p "$TO"
                # Links share their modes with the checkout's files, so they serve only if none needs a change.
                [[ -z $(find $JARS -type f ! -perm -444) ]] && cp -Rl --parents $JARS "$TO" 2>/dev/null ||
                  cp -R --remove-destination --parents $JARS "$TO"
                cp -R --parents bin "$TO"
                find "$TO" '(' -type d -o -links 1 ')' -exec chmod a+rX {} +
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
