package io.varve.protocol.config;

import com.google.common.base.CharMatcher;
import com.google.common.base.Splitter;
import java.util.List;

/** One item of {@code proxy-users}: a user, and the users, {@code @groups} or {@code *} that it may act as. */
public record ProxyRule(String proxy, List<String> targets) {
    static ProxyRule parse(String text) {
        List<String> sides = Splitter.on(':').trimResults().splitToList(text);
        if (sides.size() != 2
                || !sides.get(0).matches("[^*\\h]+")
                || sides.get(1).isEmpty()) {
            throw new IllegalArgumentException("rules such as 'hue: @analysts ada, oozie: *'");
        }
        return new ProxyRule(
                sides.get(0),
                Splitter.on(CharMatcher.whitespace()).omitEmptyStrings().splitToList(sides.get(1)));
    }
}
