import com.google.protobuf.ByteString;
import io.varve.protocol.config.Config;
import io.varve.protocol.identity.KerberosAcceptor;
import io.varve.protocol.identity.KerberosInitiator;
import java.io.IOException;
import org.ietf.jgss.ChannelBinding;
import org.ietf.jgss.GSSManager;
import org.ietf.jgss.GSSName;
import org.ietf.jgss.Oid;

/** Runs both ends of the exchange, and prints how it ends when they see the same connection and when they do not. */
public class Binding {
    public static void main(String[] arguments) throws Exception {
        KerberosAcceptor server = new KerberosAcceptor(Config.find(null), "varve");
        ByteString earlier = ByteString.EMPTY;
        for (String trial : new String[] {"same", "other connection", "earlier answer"}) {
            KerberosInitiator client = new KerberosInitiator("varve/127.0.0.1@VARVE.TEST", binding(1));
            try {
                ByteString token = client.begin(KerberosInitiator.CACHE);
                ByteString answer = server.accept(token, binding(trial.startsWith("other") ? 2 : 1), "").answer();
                client.finish(trial.startsWith("earlier") ? earlier : answer);
                earlier = answer;
                System.out.println("accepted");
            } catch (IOException e) {
                System.out.println(e.getMessage());
            }
        }
        GSSManager manager = GSSManager.getInstance();
        GSSName service = manager.createName("varve/127.0.0.1@VARVE.TEST", null);
        for (String kerberosThenSpnego : new String[] {"1.2.840.113554.1.2.2", "1.3.6.1.5.5.2"}) {
            ByteString unbound = KerberosInitiator.CACHE.doAs(() -> ByteString.copyFrom(
                    manager.createContext(service, new Oid(kerberosThenSpnego), null, 0)
                            .initSecContext(new byte[0], 0, 0)));
            try {
                server.accept(unbound, binding(1), "");
                System.out.println("accepted");
            } catch (IOException e) {
                System.out.println(e.getMessage());
            }
        }
    }

    private static ChannelBinding binding(int connection) {
        return new ChannelBinding(new byte[] {(byte) connection});
    }
}
