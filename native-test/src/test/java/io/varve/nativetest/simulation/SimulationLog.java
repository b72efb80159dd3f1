package io.varve.nativetest.simulation;

import java.util.Set;
import org.slf4j.ILoggerFactory;
import org.slf4j.IMarkerFactory;
import org.slf4j.Marker;
import org.slf4j.event.Level;
import org.slf4j.helpers.BasicMarkerFactory;
import org.slf4j.helpers.LegacyAbstractLogger;
import org.slf4j.helpers.MessageFormatter;
import org.slf4j.helpers.NOPMDCAdapter;
import org.slf4j.spi.MDCAdapter;
import org.slf4j.spi.SLF4JServiceProvider;

/**
 * Takes the product's log. An error in it fails the run, since that is where servers put the exceptions that they survive.
 * The rest is printed only on request, with the true time and the process.
 */
public final class SimulationLog implements SLF4JServiceProvider {
    /** Their errors say that a disk is out of service, which the faults bring about. */
    private static final Set<String> EXCUSED = Set.of("io.varve.chunk.disk.Disk", "io.varve.chunk.disk.Disks");

    private static Simulation sim;
    private static boolean verbose;

    /** Before anything is logged. */
    static void install(boolean printAll) {
        System.setProperty("slf4j.provider", SimulationLog.class.getName());
        System.setProperty("slf4j.internal.verbosity", "WARN");
        verbose = printAll;
    }

    static void follow(Simulation run) {
        sim = run;
    }

    static void fault(String kind, Object target) {
        if (verbose) {
            print("FAULT", kind + ": " + target);
        }
    }

    private static void print(Object source, String text) {
        System.out.printf("%10.4f %-8s %s%n", sim.now() / 1e9, source, text);
    }

    @Override
    public ILoggerFactory getLoggerFactory() {
        return Log::new;
    }

    @Override
    public IMarkerFactory getMarkerFactory() {
        return new BasicMarkerFactory();
    }

    @Override
    public MDCAdapter getMDCAdapter() {
        return new NOPMDCAdapter();
    }

    @Override
    public String getRequestedApiVersion() {
        return "2.0";
    }

    @Override
    public void initialize() {}

    private static final class Log extends LegacyAbstractLogger {
        private static final long serialVersionUID = 1;

        Log(String name) {
            this.name = name;
        }

        @Override
        public boolean isTraceEnabled() {
            return false;
        }

        @Override
        public boolean isDebugEnabled() {
            return verbose && name.startsWith("io.varve");
        }

        @Override
        public boolean isInfoEnabled() {
            return isDebugEnabled();
        }

        @Override
        public boolean isWarnEnabled() {
            return verbose;
        }

        @Override
        public boolean isErrorEnabled() {
            return true;
        }

        @Override
        protected String getFullyQualifiedCallerName() {
            return null;
        }

        @Override
        protected void handleNormalizedLoggingCall(
                Level level, Marker marker, String pattern, Object[] arguments, Throwable thrown) {
            if (sim == null || (sim.current != null && !sim.current.isAlive())) {
                return;
            }
            String text = MessageFormatter.basicArrayFormat(pattern, arguments);
            if (verbose) {
                print(sim.current == null ? "" : sim.current, text);
            }
            if (level == Level.ERROR && !EXCUSED.contains(name)) {
                sim.failWith(new AssertionError(
                        "An error was logged: " + text + (thrown == null ? "" : ": " + thrown), thrown));
            }
        }
    }
}
