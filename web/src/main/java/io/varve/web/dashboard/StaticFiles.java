package io.varve.web.dashboard;

import com.google.common.io.Resources;
import io.varve.daemon.http.Exchange;
import java.io.IOException;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The dashboard's own files. They say only whether the cluster uses Kerberos, so they need no login. */
public final class StaticFiles {
    private static final Pattern NAME = Pattern.compile("/[a-z-]+\\.(html|css|js|svg)");
    private static final Map<String, String> TYPES = Map.of(
            "html", "text/html; charset=utf-8",
            "css", "text/css; charset=utf-8",
            "js", "text/javascript; charset=utf-8",
            "svg", "image/svg+xml");
    /** Trusted Types make the browser itself refuse to parse a string as markup. */
    private static final String POLICY =
            "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:;"
                    + " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
                    + " require-trusted-types-for 'script'; trusted-types 'none'";

    private StaticFiles() {}

    /** False if the request is for something else. */
    public static boolean serve(Exchange exchange, boolean kerberos) throws IOException {
        String path = exchange.target().path();
        Matcher name = NAME.matcher(path.equals("/") ? "/index.html" : path);
        URL file = exchange.isRead() && name.matches() ? StaticFiles.class.getResource("pages" + name.group()) : null;
        if (file == null) {
            return false;
        }
        String text = Resources.toString(file, StandardCharsets.UTF_8);
        if (kerberos && name.group(1).equals("html")) {
            text = text.replaceFirst("<html", "<html data-kerberos");
        }
        exchange.with("Content-Security-Policy", POLICY)
                .with("Cross-Origin-Opener-Policy", "same-origin")
                .send(200, Objects.requireNonNull(TYPES.get(name.group(1))), text.getBytes(StandardCharsets.UTF_8));
        return true;
    }
}
