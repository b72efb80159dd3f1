import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends numbered events until there is a file called "enough", and then says how many the broker has acknowledged. */
public class KafkaEvents {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", "127.0.0.1:9092", "acks", "all", "linger.ms", 0);
        int sent = 0;
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            while (!Files.exists(Path.of("enough"))) {
                producer.send(new ProducerRecord<>("events", "" + sent, "event " + sent + " ends")).get();
                sent++;
            }
        }
        System.out.println("Acknowledged: " + sent);
    }
}
