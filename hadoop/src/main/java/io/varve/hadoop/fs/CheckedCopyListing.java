package io.varve.hadoop.fs;

import java.io.IOException;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.tools.CopyFilter;
import org.apache.hadoop.tools.CopyListing;
import org.apache.hadoop.tools.DistCpConstants;
import org.apache.hadoop.tools.DistCpContext;
import org.apache.hadoop.tools.DistCpOptions.FileAttribute;
import org.apache.hadoop.tools.FileBasedCopyListing;
import org.apache.hadoop.tools.GlobbedCopyListing;

/** DistCp's own list of what to copy, followed by a {@link CopyCheck}. {@code varve-distcp.xml} has DistCp use it. */
public final class CheckedCopyListing extends CopyListing {
    private long bytes;
    private long paths;

    public CheckedCopyListing(Configuration conf, Credentials credentials) {
        super(conf, credentials);
    }

    /** Nothing to do: the listing to which this one delegates validates the paths. */
    @Override
    protected void validatePaths(DistCpContext context) {}

    @Override
    protected void doBuildListing(Path listing, DistCpContext context) throws IOException {
        Configuration conf = getConf();
        CopyListing usual = context.getSourceFileListing() == null
                ? new GlobbedCopyListing(conf, getCredentials())
                : new FileBasedCopyListing(conf, getCredentials());
        usual.buildListing(listing, context);
        bytes = conf.getLong(DistCpConstants.CONF_LABEL_TOTAL_BYTES_TO_BE_COPIED, 0);
        paths = conf.getLong(DistCpConstants.CONF_LABEL_TOTAL_NUMBER_OF_RECORDS, 0);

        CopyFilter filter = CopyFilter.getCopyFilter(conf);
        filter.initialize();
        boolean permissions = context.shouldPreserve(FileAttribute.PERMISSION);
        boolean preserving = permissions
                || Stream.of(FileAttribute.USER, FileAttribute.GROUP, FileAttribute.TIMES, FileAttribute.XATTR)
                        .anyMatch(context::shouldPreserve);
        CopyCheck check = new CopyCheck(conf, preserving, permissions, filter::shouldCopy);
        for (Path source : context.getSourcePaths()) {
            check.requireApart(
                    source, context.getTargetPath(), context.shouldSyncFolder() || context.shouldOverwrite());
            check.require(source);
        }
        FileChecksums.agreeOnKind(
                conf,
                Stream.concat(context.getSourcePaths().stream(), Stream.of(context.getTargetPath()))
                        .toList());
    }

    @Override
    protected long getBytesToCopy() {
        return bytes;
    }

    @Override
    protected long getNumberOfPaths() {
        return paths;
    }
}
