import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.state.Stores;

/**
 * Aggregate SERVERS FROM TO THREADS. The input's key is the page, so nothing is repartitioned. State is in memory,
 * behind a cache that keeps all but each commit's last updates out of the changelogs.
 */
public class Aggregate {
  static final Duration MINUTE = Duration.ofMinutes(1);
  static final Serde<long[]> TOTALS = Serdes.serdeFrom(
      (topic, totals) -> totals == null ? null : ByteBuffer.allocate(16).putLong(totals[0]).putLong(totals[1]).array(),
      (topic, bytes) -> {
        if (bytes == null) return null;
        ByteBuffer in = ByteBuffer.wrap(bytes);
        return new long[] {in.getLong(), in.getLong()};
      });

  public static void main(String[] arguments) {
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream(arguments[1], Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeWithNoGrace(MINUTE))
        .aggregate(
            () -> new long[2],
            (page, json, totals) -> new long[] {totals[0] + 1, totals[1] + View.parse(json).bytes},
            // The cache is flushed at commits, by when a backlog has moved on by many minutes.
            Materialized.<String, long[]>as(Stores.inMemoryWindowStore("totals", Duration.ofHours(1), MINUTE, false))
                .withKeySerde(Serdes.String())
                .withValueSerde(TOTALS))
        .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream()
        .map((page, totals) ->
            KeyValue.pair(page.key(), View.result(page.key(), page.window().start(), totals[0], totals[1])))
        .to(arguments[2], Produced.with(Serdes.String(), Serdes.ByteArray()));

    StreamsConfig settings = new StreamsConfig(Map.ofEntries(
        Map.entry("bootstrap.servers", arguments[0]),
        Map.entry("application.id", arguments[2]),
        Map.entry("num.stream.threads", arguments[3]),
        Map.entry("state.dir", "state"),
        Map.entry("processing.guarantee", "exactly_once_v2"),
        Map.entry("commit.interval.ms", "1000"),
        Map.entry("statestore.cache.max.bytes", "134217728"),
        Map.entry("buffered.records.per.partition", "10000"),
        Map.entry("consumer.max.poll.records", "5000"),
        Map.entry("consumer.receive.buffer.bytes", "-1"),
        Map.entry("producer.transaction.timeout.ms", "600000"),
        Map.entry("producer.batch.size", "262144")));
    new KafkaStreams(builder.build(), settings).start();
  }
}
