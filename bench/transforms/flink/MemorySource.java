import java.io.Serializable;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.core.io.InputStatus;

/** Gives each subtask every n-th block of the events that are in memory, in order. */
final class MemorySource<T> extends SplitlessSource<T> {
  /** Each subtask has its own copy, so it may return the same object every time. */
  interface Events<T> extends Serializable {
    T get(int number);
  }

  private static final int BLOCK = 1024;

  private final int count;
  private final Events<T> events;

  MemorySource(int count, Events<T> events) {
    this.count = count;
    this.events = events;
  }

  @Override
  public SourceReader<T, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new Reader<>() {
      private int next = context.getIndexOfSubtask() * BLOCK;
      private final int stride = context.currentParallelism() * BLOCK;

      @Override
      public InputStatus pollNext(ReaderOutput<T> output) {
        if (!Tally.current.start()) return InputStatus.NOTHING_AVAILABLE;
        for (int n = next, end = Math.min(count, next + BLOCK); n < end; ++n) output.collect(events.get(n));
        next += stride;
        return next < count ? InputStatus.MORE_AVAILABLE : InputStatus.END_OF_INPUT;
      }

      @Override public CompletableFuture<Void> isAvailable() { return Tally.current.ready; }
    };
  }
}
