package io.varve.web.webhdfs;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import io.varve.client.hdfs.Acls;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.UserNames;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.daemon.http.RequestTarget;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.OptionalInt;

/** Hadoop's REST API. */
public final class WebHdfs {
    public static final String PREFIX = "/webhdfs/v1";

    private WebHdfs() {}

    /** The grant is what a redirect must add to its parameters; it is empty if the client will prove itself again. */
    public static void serve(Exchange exchange, UserFiles user, TokenOperations tokens, String grant, int chunkServers)
            throws IOException {
        try {
            route(exchange, user, tokens, grant, chunkServers);
        } catch (IllegalArgumentException e) {
            throw new HttpException(400, "%s", String.valueOf(e.getMessage()));
        }
    }

    private static void route(Exchange exchange, UserFiles user, TokenOperations tokens, String grant, int chunkServers)
            throws IOException {
        RequestTarget target = exchange.target();
        String below = target.path().substring(PREFIX.length());
        ClusterPath path =
                UserFiles.path(ByteString.copyFrom(below.isEmpty() ? "/" : below, StandardCharsets.ISO_8859_1));
        if (target.has("doas")
                && !UserNames.uid(target.text("doas"))
                        .equals(OptionalInt.of(user.user().getUid()))) {
            throw new HttpException(
                    403, "A token acts only as its own user; root can make others with 'varve web token --user'.");
        }
        ReadOperations ask = new ReadOperations(exchange, user, path);
        NamespaceOperations change = new NamespaceOperations(exchange, user, path);
        DataOperations contents = new DataOperations(exchange, user, path, grant);
        AclOperations acl = new AclOperations(exchange, user, path);
        XattrOperations xattrs = new XattrOperations(exchange, user, path);
        SnapshotOperations snapshots = new SnapshotOperations(exchange, user, path);
        String operation = Ascii.toUpperCase(target.required("op").toStringUtf8());
        switch (exchange.method() + " " + operation) {
            case "GET OPEN" -> contents.open();
            case "PUT CREATE" -> contents.create(chunkServers);
            case "POST APPEND" -> contents.append();
            case "POST TRUNCATE" -> contents.truncate();
            case "POST CONCAT" -> contents.concat();
            case "GET GETFILECHECKSUM" -> contents.checksum();
            case "GET GETFILESTATUS" -> ask.status(true);
            case "GET GETFILELINKSTATUS" -> ask.status(false);
            case "GET LISTSTATUS" -> ask.list();
            case "GET LISTSTATUS_BATCH" -> ask.listPage();
            case "GET GETCONTENTSUMMARY" -> ask.summary("ContentSummary");
            case "GET GETQUOTAUSAGE" -> ask.summary("QuotaUsage");
            case "GET GETFILEBLOCKLOCATIONS" -> ask.blocks();
            case "GET GETSTATUS" -> ask.space();
            case "GET GETSERVERDEFAULTS" -> ask.defaults();
            case "GET GETHOMEDIRECTORY" ->
                exchange.sendJson(200, Map.of("Path", user.home().path().toString()));
            case "GET GETTRASHROOT" ->
                exchange.sendJson(200, Map.of("Path", user.home().trashPath().toString()));
            case "PUT MKDIRS" -> change.makeDirectories();
            case "PUT RENAME" -> change.rename();
            case "DELETE DELETE" -> change.delete();
            case "PUT CREATESYMLINK" -> change.symlink();
            case "PUT SETPERMISSION" -> change.permission();
            case "PUT SETOWNER" -> change.owner();
            case "PUT SETREPLICATION" -> change.replication();
            case "PUT SETTIMES" -> change.times();
            case "GET GETACLSTATUS" -> acl.status();
            case "GET CHECKACCESS" -> acl.checkAccess();
            case "PUT SETACL" -> acl.edit(acls -> acls.set(acl.spec()));
            case "PUT MODIFYACLENTRIES" -> acl.edit(acls -> acls.modify(acl.spec()));
            case "PUT REMOVEACLENTRIES" -> acl.edit(acls -> acls.remove(acl.spec()));
            case "PUT REMOVEDEFAULTACL" -> acl.edit(Acls::removeDefault);
            case "PUT REMOVEACL" -> acl.edit(Acls::removeAll);
            case "GET LISTXATTRS" -> xattrs.list();
            case "GET GETXATTRS" -> xattrs.get();
            case "PUT SETXATTR" -> xattrs.set();
            case "PUT REMOVEXATTR" -> xattrs.remove();
            case "PUT ALLOWSNAPSHOT" -> snapshots.allow();
            case "PUT CREATESNAPSHOT" -> snapshots.create();
            case "PUT RENAMESNAPSHOT" -> snapshots.rename();
            case "DELETE DELETESNAPSHOT" -> snapshots.delete();
            case "GET GETSNAPSHOTLIST" -> snapshots.list();
            case "GET GETSNAPSHOTTABLEDIRECTORYLIST" -> snapshots.directories();
            case "GET GETSNAPSHOTDIFF" -> snapshots.diff();
            case "GET GETSNAPSHOTDIFFLISTING" -> RemoteException.sendUseWholeDiff(exchange);
            case "GET GETDELEGATIONTOKEN" -> tokens.get();
            case "PUT RENEWDELEGATIONTOKEN" -> tokens.renew();
            case "PUT CANCELDELEGATIONTOKEN" -> tokens.cancel();
            default ->
                throw FsException.of(
                        Code.EOPNOTSUPP,
                        "Varve's WebHDFS has no operation %s for %s requests.",
                        operation,
                        exchange.method());
        }
    }
}
