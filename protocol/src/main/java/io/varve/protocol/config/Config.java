package io.varve.protocol.config;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A cluster's configuration as one process sees it: its own section over the settings at the top. */
public final class Config {
    public static final Path SYSTEM_FILE = Path.of("/etc/varve/varve.conf");

    private final Path file;
    private final Map<String, Map<String, String>> sections;
    private final String name;
    private final Map<String, String> values;

    /** Equal for configurations that can share a client. */
    public record ClientKey(Path file, String kerberosPass) {}

    private Config(Path file, Map<String, Map<String, String>> sections, String name, Map<String, String> values) {
        this.file = file;
        this.sections = sections;
        this.name = name;
        this.values = values;
    }

    public static Config load(Path file) throws FsException {
        Map<String, Map<String, String>> sections = ConfigFile.read(file);
        return new Config(
                file.toAbsolutePath(), sections, ConfigFile.TOP, Objects.requireNonNull(sections.get(ConfigFile.TOP)));
    }

    /** Loads the given file, or else the one that VARVE_CONF names, or else the user's own, or else the system's. */
    public static Config find(@Nullable Path given) throws FsException {
        Path named = named(given);
        return load(named != null ? named : userFile().filter(Files::exists).orElse(SYSTEM_FILE));
    }

    /** The given file, or else the one that VARVE_CONF names. */
    public static @Nullable Path named(@Nullable Path given) {
        String variable = System.getenv("VARVE_CONF");
        return given != null || variable == null || variable.isEmpty() ? given : Path.of(variable);
    }

    /** Where {@code varve join} puts an ordinary user's configuration. Empty for a user who has no home. */
    public static Optional<Path> userFile() {
        // For a uid with no passwd entry, as in many containers, the JVM gives "?" as the home.
        return Stream.of(System.getProperty("user.home"), System.getenv("HOME"))
                .filter(home -> home != null && home.startsWith("/"))
                .findFirst()
                .map(home -> Path.of(home, ".config/varve/varve.conf"));
    }

    /** The defaults, for a file that has yet to be written. */
    public static Config blank(Path file) {
        return new Config(file.toAbsolutePath(), Map.of(ConfigFile.TOP, Map.of()), ConfigFile.TOP, Map.of());
    }

    public Config section(String section) throws FsException {
        String wanted = section.toLowerCase(Locale.ROOT);
        Map<String, String> own = sections.get(wanted);
        if (own == null) {
            throw FsException.of(Code.EINVAL, "%s has no section [%s].", file, section);
        }
        Map<String, String> merged = new HashMap<>(values);
        merged.putAll(own);
        return new Config(file, sections, wanted, merged);
    }

    public List<String> sectionNames() {
        return sections.keySet().stream().filter(key -> !key.isEmpty()).toList();
    }

    /** This configuration with one value replaced. */
    public Config with(Setting<?> setting, String value) throws FsException {
        try {
            setting.parse(value);
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "%s must be %s, not '%s'.", setting.key(), e.getMessage(), value);
        }
        Map<String, String> changed = new HashMap<>(values);
        changed.put(setting.key(), value);
        return new Config(file, sections, name, changed);
    }

    public <T> T get(Setting<T> setting) throws FsException {
        T value = valueOrNull(setting);
        if (value == null) {
            String place = name.isEmpty() ? "" : " in [" + name + "]";
            throw FsException.of(Code.EINVAL, "%s needs the setting '%s'%s.", file, setting.key(), place);
        }
        return value;
    }

    /** The value as it is written; null where the default applies. */
    public @Nullable String written(Setting<?> setting) {
        return values.get(setting.key());
    }

    /** The keys to which the file now gives other values, for this section, than when it was loaded. */
    public List<String> changedInFile() throws FsException {
        Config then = new Config(file, sections, ConfigFile.TOP, Objects.requireNonNull(sections.get(ConfigFile.TOP)))
                .section(name);
        Config now = load(file).section(name);
        return Setting.ALL.stream()
                .filter(setting -> !Objects.equals(then.valueOrNull(setting), now.valueOrNull(setting)))
                .map(Setting::key)
                .toList();
    }

    private <T> @Nullable T valueOrNull(Setting<T> setting) {
        String text = values.containsKey(setting.key()) ? values.get(setting.key()) : setting.fallback();
        return text == null ? null : setting.parse(text);
    }

    /** Relative paths start at the folder of the configuration file. */
    public Path resolve(String path) {
        return file.resolveSibling(path).normalize();
    }

    public Path credential() throws FsException {
        return resolve(get(Setting.CREDENTIAL));
    }

    public Path caCertificate() throws FsException {
        return resolve(get(Setting.CA_CERTIFICATE));
    }

    public List<Path> dataFolders() throws FsException {
        return get(Setting.DATA).stream().map(folder -> resolve(folder.path())).toList();
    }

    /** The label that says which servers are on this machine. */
    public String host() throws FsException {
        String label = get(Setting.HOST);
        try {
            return label.isEmpty()
                    ? Files.readString(Path.of("/proc/sys/kernel/hostname")).strip()
                    : label;
        } catch (IOException e) {
            throw FsException.from(e);
        }
    }

    public Path file() {
        return file;
    }

    public boolean usesKerberos() throws FsException {
        return !get(Setting.KERBEROS_PRINCIPAL).isEmpty();
    }

    public ClientKey clientKey() {
        return new ClientKey(file.normalize(), values.getOrDefault(Setting.KERBEROS_PASS.key(), ""));
    }

    /** The section's name; empty for the top of the file. */
    public String name() {
        return name;
    }
}
