package io.varve.protocol.config;

import com.google.common.base.Splitter;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One item of {@code kerberos-users}: a pattern of principals, and perhaps the user that they all stand for. A star
 * stands for any text within one component, and never for a realm.
 *
 * @param user null where each principal's first component is the user's name
 */
public record PrincipalRule(String pattern, @Nullable String user) {
    private static final Pattern FORM = Pattern.compile(
            "(?<pattern>(?<first>[^/@=\\h]+)(?:/[^/@=\\h]+)?@[^/@=*\\h]+)(?:\\h*=\\h*(?<user>[^*=\\h]+))?");

    static PrincipalRule parse(String text) {
        Matcher parts = FORM.matcher(text);
        if (!parts.matches()) {
            throw new IllegalArgumentException(
                    "rules such as '*@EXAMPLE.COM, etl/*@EXAMPLE.COM = ada', each with its realm");
        }
        String first = parts.group("first");
        return new PrincipalRule(
                parts.group("pattern"),
                parts.group("user") != null || first.contains("*") ? parts.group("user") : first);
    }

    /** A backslash escapes a separator, so a star does not match one. */
    public boolean matches(String principal) {
        return principal.matches(
                Splitter.on('*').splitToStream(pattern).map(Pattern::quote).collect(Collectors.joining("[^/@\\\\]*")));
    }
}
