package io.varve.nativetest.build;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

class ModulesTest {
    /** By package: what each module may use besides itself. */
    private static final Map<String, Set<String>> MAY_USE = Map.of(
            "protocol",
            Set.of(),
            "meta",
            Set.of("protocol"),
            "chunk",
            Set.of("protocol"),
            "client",
            Set.of("protocol"),
            "fuse",
            Set.of("protocol", "client"),
            "compute",
            Set.of("protocol", "client"),
            "hadoop",
            Set.of("protocol", "client", "compute"),
            "daemon",
            Set.of("protocol", "client"),
            "web",
            Set.of("protocol", "client", "compute", "daemon"),
            "cli",
            Set.of("protocol", "meta", "chunk", "client", "fuse", "compute", "hadoop", "daemon", "web"));

    static final Set<String> MODULES = new TreeSet<>(MAY_USE.keySet());

    private static final JavaClasses PRODUCT = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages("io.varve");

    @Test
    void everyClassIsInAKnownModule() {
        assertThat(PRODUCT.stream().map(type -> Iterables.get(Splitter.on('.').split(type.getName()), 2)))
                .contains("protocol", "meta", "chunk", "client", "fuse", "daemon", "web", "cli")
                .isSubsetOf(MODULES);
    }

    @ParameterizedTest
    @FieldSource("MODULES")
    void aModuleUsesOnlyThoseItMay(String module) {
        String[] forbidden = Sets.difference(MODULES, MAY_USE.get(module)).stream()
                .filter(other -> !other.equals(module))
                .map(other -> "io.varve." + other + "..")
                .toArray(String[]::new);

        noClasses()
                .that()
                .resideInAPackage("io.varve." + module + "..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(forbidden)
                .allowEmptyShould(true)
                .check(PRODUCT);
    }

    @ParameterizedTest
    @ValueSource(strings = {"compute", "daemon", "web"})
    void aModulesPackagesFormNoCycle(String module) {
        slices().matching("io.varve." + module + ".(*)..")
                .should()
                .beFreeOfCycles()
                .check(PRODUCT);
    }

    @Test
    void onlyTheMetricsEndpointAndTheWebDaemonUsePrometheus() {
        noClasses()
                .that()
                .resideOutsideOfPackages("io.varve.daemon.metrics..", "io.varve.web..")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("io.prometheus..")
                .check(PRODUCT);
    }

    @Test
    void heavyLibrariesStayInTheirOwnModules() {
        Map.of(
                        "org.apache.hadoop..", "io.varve.hadoop..",
                        "org.apache.ratis..", "io.varve.meta..",
                        "net.openhft..", "io.varve.meta..",
                        "ru.serce.jnrfuse..", "io.varve.fuse..",
                        "picocli..", "io.varve.cli..")
                .forEach((library, owner) -> noClasses()
                        .that()
                        .resideOutsideOfPackage(owner)
                        .should()
                        .dependOnClassesThat()
                        .resideInAPackage(library)
                        .check(PRODUCT));
    }
}
