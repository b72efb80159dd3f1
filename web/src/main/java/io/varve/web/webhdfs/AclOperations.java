package io.varve.web.webhdfs;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableMap;
import io.varve.client.hdfs.Acls;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** The WebHDFS operations on ACLs. */
record AclOperations(Exchange exchange, UserFiles user, ClusterPath path) {
    interface Edit {
        void apply(Acls acls) throws IOException;
    }

    void status() throws IOException {
        Stat stat = ReadOperations.existing(user, path);
        Attributes inode = stat.attributes();
        exchange.sendJson(
                200,
                Map.of(
                        "AclStatus",
                        ImmutableMap.of(
                                "entries", new Acls(user.fs(), stat).entries(),
                                "owner", UserNames.user(inode.getUid()),
                                "group", UserNames.group(inode.getGid()),
                                "permission", FileStatuses.permission(stat),
                                "stickyBit", (inode.getMode() & Modes.STICKY) != 0)));
    }

    void edit(Edit edit) throws IOException {
        edit.apply(new Acls(user.fs(), ReadOperations.existing(user, path)));
        exchange.sendNothing(200);
    }

    List<String> spec() throws HttpException {
        return Splitter.on(',')
                .omitEmptyStrings()
                .splitToList(exchange.target().required("aclspec").toStringUtf8());
    }

    void checkAccess() throws IOException {
        String action = exchange.target().required("fsaction").toStringUtf8();
        if (!action.matches("[r-][w-][x-]")) {
            throw new HttpException(400, "The parameter 'fsaction' must be rights such as r-x, not '%s'.", action);
        }
        if (!user.fs().allows(ReadOperations.existing(user, path).handle(), Acls.rights(action))) {
            throw FsException.of(Code.EACCES, "%s: Permission denied for %s.", path, action);
        }
        exchange.sendNothing(200);
    }
}
