import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** One job's checksum and time. The clock runs from when all sinks are open until the last has had its input. */
final class Tally {
  static volatile Tally current;

  final CompletableFuture<Void> ready = new CompletableFuture<>();
  final AtomicLong checksum = new AtomicLong();
  private final AtomicInteger unopened;
  private final AtomicLong began = new AtomicLong();
  private final AtomicLong ended = new AtomicLong();

  Tally(int sinks) {
    unopened = new AtomicInteger(sinks);
  }

  /** Whether sources may run. */
  boolean start() {
    if (!ready.isDone()) return false;
    if (began.get() == 0) began.compareAndSet(0, System.nanoTime());
    return true;
  }

  long nanos() {
    return ended.get() - began.get();
  }

  /** Adds up what digest() of rows.hpp gives. */
  static final class Adder implements Sink<Rows.Pair> {
    @Override
    public SinkWriter<Rows.Pair> createWriter(WriterInitContext context) {
      Tally tally = current;
      if (tally.unopened.decrementAndGet() == 0) tally.ready.complete(null);
      return new SinkWriter<>() {
        private long sum;

        @Override
        public void write(Rows.Pair pair, Context unused) {
          sum += (2 * pair.f0.getValue() + 1) * (pair.f1.getValue() + 7);
        }

        @Override
        public void flush(boolean endOfInput) {
          if (!endOfInput) return;
          tally.checksum.addAndGet(sum);
          tally.ended.accumulateAndGet(System.nanoTime(), Math::max);
        }

        @Override
        public void close() {}
      };
    }
  }
}
