import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import org.apache.flink.api.common.eventtime.SerializableTimestampAssigner;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/**
 * The main rows in Flink's DataStream API, over the events of rows.hpp and yahoo.cpp.
 *
 * <p>Arguments: EVENTS ROW INPUT... After jobs that warm the JVM up, it prints a JSON line for each input and each of
 * two parallelisms. Each row gets a JVM of its own, so that the compiler specialises Flink's code for it.
 */
public final class Rows {
  private static final TypeInformation<Pair> PAIR = TypeInformation.of(Pair.class);
  private static final Duration WARM_UP = Duration.ofSeconds(2);
  private static final int ADS = 1000;
  private static final int ADS_PER_CAMPAIGN = 10;

  private static int count;
  private static long[] keys;
  private static AdEvent[] adEvents;

  public static final class Pair extends Tuple2<LongValue, LongValue> {}

  public static final class AdEvent {
    public long userHigh, userLow, pageHigh, pageLow, adHigh, adLow, eventTime;
    public int adType, eventType, ipAddress;
  }

  public static void main(String[] arguments) throws Exception {
    count = Integer.parseInt(arguments[0]);
    String row = arguments[1];
    int cores = Runtime.getRuntime().availableProcessors();
    for (int i = 2; i < arguments.length; ++i) {
      if (row.equals("Yahoo")) {
        makeAdEvents();
      } else {
        makeKeys(arguments[i]);
      }
      for (long warmed = 0; i == 2 && warmed < WARM_UP.toNanos(); ) warmed += run(row, cores).nanos();
      // A keyed job has two threads for each unit of parallelism, so half the cores may be the better setting.
      for (int parallelism : new int[] {Math.max(1, cores / 2), cores}) {
        Tally tally = run(row, parallelism);
        System.out.println("{\"input\":\"" + arguments[i] + "\",\"parallelism\":" + parallelism
            + ",\"nanos\":" + (double) tally.nanos() / count
            + ",\"checksum\":" + Long.toUnsignedString(tally.checksum.get()) + "}");
      }
    }
    System.exit(0);
  }

  private static Tally run(String row, int parallelism) throws Exception {
    Configuration settings = Configuration.fromMap(Map.of(
        "pipeline.object-reuse", "true",
        "pipeline.generic-types", "false", // Kryo would be an error.
        "state.backend.type", "hashmap",
        "execution.runtime-mode", "STREAMING"));
    StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(parallelism, settings);
    results(row, env).sinkTo(new Tally.Adder());
    Tally.current = new Tally(parallelism);
    System.gc();
    env.execute();
    return Tally.current;
  }

  private static DataStream<Pair> results(String row, StreamExecutionEnvironment env) {
    Duration two = Duration.ofSeconds(2);
    Duration ten = Duration.ofSeconds(10);
    return switch (row) {
      case "Map, Filter" -> events(env, WatermarkStrategy.noWatermarks())
          .map(event -> set(event, event.f0.getValue() ^ 5, event.f1.getValue() * 3), PAIR)
          .filter(event -> event.f0.getValue() % 3 == 0);
      case "Sum" -> byKey(events(env, WatermarkStrategy.noWatermarks())).process(new Sum(), PAIR);
      case "Stateful count" -> byKey(events(env, WatermarkStrategy.noWatermarks())).process(new RunningCount(), PAIR);
      case "FixedWindows 10s" -> countIn(timedEvents(env), TumblingEventTimeWindows.of(ten));
      case "SlidingWindows 10s by 2s" -> countIn(timedEvents(env), SlidingEventTimeWindows.of(ten, two));
      // Flink also merges windows that only touch, which Beam does not.
      case "Sessions 2s" -> countIn(timedEvents(env), EventTimeSessionWindows.withGap(two.minusMillis(1)));
      case "Yahoo" -> countIn(views(env), TumblingEventTimeWindows.of(ten));
      default -> throw new IllegalArgumentException("no row is named " + row);
    };
  }

  private static DataStream<Pair> events(StreamExecutionEnvironment env, WatermarkStrategy<Pair> watermarks) {
    Pair event = pair();
    return env.fromSource(new MemorySource<>(count, n -> set(event, keys[n], n)), watermarks, "Events", PAIR);
  }

  private static DataStream<Pair> timedEvents(StreamExecutionEnvironment env) {
    return events(env, inOrder((event, unused) -> event.f1.getValue() / 200));
  }

  /** The campaign of each view. */
  private static DataStream<Pair> views(StreamExecutionEnvironment env) {
    Map<UUID, Long> campaigns = new HashMap<>();
    for (long ad = 0; ad < ADS; ++ad) {
      campaigns.put(new UUID(scramble(2 * ad), scramble(2 * ad + 1)), ad / ADS_PER_CAMPAIGN);
    }
    Pair view = pair();
    MemorySource<AdEvent> source = new MemorySource<>(count, n -> adEvents[n]);
    return env.fromSource(source, inOrder((event, unused) -> event.eventTime), "Events", Types.POJO(AdEvent.class))
        .filter(event -> event.eventType == 0)
        .map(event -> set(view, campaigns.get(new UUID(event.adHigh, event.adLow)), 0), PAIR);
  }

  private static <T> WatermarkStrategy<T> inOrder(SerializableTimestampAssigner<T> time) {
    return WatermarkStrategy.<T>forBoundedOutOfOrderness(Duration.ofMillis(1)).withTimestampAssigner(time);
  }

  private static KeyedStream<Pair, Long> byKey(DataStream<Pair> pairs) {
    return pairs.keyBy(pair -> pair.f0.getValue(), Types.LONG);
  }

  /** Each key with the square of its count. */
  private static DataStream<Pair> countIn(DataStream<Pair> pairs, WindowAssigner<Object, TimeWindow> windows) {
    Pair result = pair();
    WindowFunction<LongValue, Pair, Long, TimeWindow> emit = (key, window, counts, out) -> {
      long total = counts.iterator().next().getValue();
      out.collect(set(result, key, total * total));
    };
    TypeInformation<LongValue> number = TypeInformation.of(LongValue.class);
    return byKey(pairs).window(windows).aggregate(new Count(), emit, number, PAIR);
  }

  private static final class Count implements AggregateFunction<Pair, LongValue, LongValue> {
    @Override public LongValue createAccumulator() { return new LongValue(); }
    @Override public LongValue add(Pair event, LongValue total) { return raise(total, 1); }
    @Override public LongValue merge(LongValue total, LongValue other) { return raise(total, other.getValue()); }
    @Override public LongValue getResult(LongValue total) { return total; }
  }

  /** A number for each key. The heap back end keeps the object itself, so it is changed in place. */
  private abstract static class WithTotal extends KeyedProcessFunction<Long, Pair, Pair> {
    final Pair result = pair();
    transient ValueState<LongValue> state;

    @Override
    public void open(OpenContext unused) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("total", LongValue.class));
    }
  }

  /** Faster than a global window, which would register its timer again for every event. */
  private static final class Sum extends WithTotal {
    @Override
    public void processElement(Pair event, Context context, Collector<Pair> out) throws Exception {
      LongValue total = state.value();
      if (total == null) {
        state.update(total = new LongValue());
        context.timerService().registerEventTimeTimer(Long.MAX_VALUE);
      }
      raise(total, event.f1.getValue());
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Pair> out) throws Exception {
      out.collect(set(result, context.getCurrentKey(), state.value().getValue()));
    }
  }

  private static final class RunningCount extends WithTotal {
    @Override
    public void processElement(Pair event, Context context, Collector<Pair> out) throws Exception {
      LongValue total = state.value();
      if (total == null) state.update(total = new LongValue());
      out.collect(set(result, event.f0.getValue(), raise(total, 1).getValue()));
    }
  }

  private static LongValue raise(LongValue total, long amount) {
    total.setValue(total.getValue() + amount);
    return total;
  }

  private static Pair pair() {
    Pair pair = new Pair();
    pair.setFields(new LongValue(), new LongValue());
    return pair;
  }

  private static Pair set(Pair pair, long key, long value) {
    pair.f0.setValue(key);
    pair.f1.setValue(value);
    return pair;
  }

  private static long scramble(long n) {
    n = (n + 1) * 0x9E3779B97F4A7C15L;
    n = (n ^ (n >>> 30)) * 0xBF58476D1CE4E5B9L;
    n = (n ^ (n >>> 27)) * 0x94D049BB133111EBL;
    return n ^ (n >>> 31);
  }

  /** For an input such as "100/skewed". */
  private static void makeKeys(String input) {
    double range = Double.parseDouble(input.split("/")[0]);
    boolean skewed = input.endsWith("skewed");
    keys = new long[count];
    for (int n = 0; n < count; ++n) {
      double uniform = (scramble(n) >>> 11) * 0x1p-53;
      keys[n] = (long) (skewed ? Math.pow(range + 1, uniform) - 1 : uniform * range);
    }
  }

  private static void makeAdEvents() {
    adEvents = new AdEvent[count];
    for (int n = 0; n < count; ++n) {
      long random = scramble(n);
      long ad = (random >>> 32) % ADS;
      AdEvent event = adEvents[n] = new AdEvent();
      event.userHigh = event.pageLow = random;
      event.userLow = event.pageHigh = ~random;
      event.adHigh = scramble(2 * ad);
      event.adLow = scramble(2 * ad + 1);
      event.eventTime = n / 200;
      event.adType = (int) ((random >>> 8) % 5);
      event.eventType = (int) ((random >>> 1) % 3);
      event.ipAddress = (int) random;
    }
  }
}
