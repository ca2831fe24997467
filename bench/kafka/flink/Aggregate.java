import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Aggregate SERVERS FROM TO THREADS: tuples, object reuse, an AggregateFunction, and state on the heap. */
public class Aggregate {
  static class Parse extends AbstractDeserializationSchema<Tuple2<String, Long>> {
    @Override
    public Tuple2<String, Long> deserialize(byte[] json) {
      View view = View.parse(json);
      return Tuple2.of(view.page, view.bytes);
    }
  }

  static class CountAndSum implements AggregateFunction<Tuple2<String, Long>, long[], long[]> {
    @Override
    public long[] createAccumulator() {
      return new long[2];
    }

    @Override
    public long[] add(Tuple2<String, Long> view, long[] totals) {
      totals[0]++;
      totals[1] += view.f1;
      return totals;
    }

    @Override
    public long[] merge(long[] totals, long[] more) {
      totals[0] += more[0];
      totals[1] += more[1];
      return totals;
    }

    @Override
    public long[] getResult(long[] totals) {
      return totals;
    }
  }

  static class AddMinute extends ProcessWindowFunction<long[], Tuple2<String, byte[]>, String, TimeWindow> {
    @Override
    public void process(String page, Context context, Iterable<long[]> all, Collector<Tuple2<String, byte[]>> out) {
      long[] totals = all.iterator().next();
      out.collect(Tuple2.of(page, View.result(page, context.window().getStart(), totals[0], totals[1])));
    }
  }

  static class KeyOf implements SerializationSchema<Tuple2<String, byte[]>> {
    @Override
    public byte[] serialize(Tuple2<String, byte[]> result) {
      return result.f0.getBytes(StandardCharsets.UTF_8);
    }
  }

  static class ValueOf implements SerializationSchema<Tuple2<String, byte[]>> {
    @Override
    public byte[] serialize(Tuple2<String, byte[]> result) {
      return result.f1;
    }
  }

  public static void main(String[] arguments) throws Exception {
    String servers = arguments[0];
    String to = arguments[2];
    Configuration settings = Configuration.fromMap(Map.of(
        "parallelism.default", arguments[3],
        "pipeline.object-reuse", "true",
        "pipeline.generic-types", "false",
        "state.backend.type", "hashmap",
        "execution.checkpointing.interval", "1s",
        "execution.checkpointing.dir", Path.of("checkpoints").toUri().toString(),
        "restart-strategy.type", "none"));
    StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(settings);

    KafkaSource<Tuple2<String, Long>> source = KafkaSource.<Tuple2<String, Long>>builder()
        .setBootstrapServers(servers)
        .setTopics(arguments[1])
        .setGroupId(to)
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setProperty("isolation.level", "read_committed")
        .setProperty("max.poll.records", "5000")
        .setProperty("receive.buffer.bytes", "-1")
        .setValueOnlyDeserializer(new Parse())
        .build();
    KafkaRecordSerializationSchema<Tuple2<String, byte[]>> records =
        KafkaRecordSerializationSchema.<Tuple2<String, byte[]>>builder()
            .setTopic(to)
            .setKeySerializationSchema(new KeyOf())
            .setValueSerializationSchema(new ValueOf())
            .build();
    KafkaSink<Tuple2<String, byte[]>> sink = KafkaSink.<Tuple2<String, byte[]>>builder()
        .setBootstrapServers(servers)
        .setRecordSerializer(records)
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(to)
        .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
        .setProperty("transaction.timeout.ms", "600000")
        .setProperty("batch.size", "262144")
        .setProperty("linger.ms", "50")
        .build();

    env.fromSource(source, WatermarkStrategy.forMonotonousTimestamps(), "Views")
        .keyBy(view -> view.f0)
        .window(TumblingEventTimeWindows.of(Duration.ofMinutes(1)))
        .aggregate(new CountAndSum(), new AddMinute())
        .sinkTo(sink);
    env.execute();
  }
}
