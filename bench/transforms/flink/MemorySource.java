import java.io.Serializable;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** Gives each subtask every n-th block of the events that are in memory, in order. */
final class MemorySource<T> implements Source<T, NumberSequenceSplit, Collection<NumberSequenceSplit>> {
  /** Each subtask has its own copy, so it may return the same object every time. */
  interface Events<T> extends Serializable {
    T get(int number);
  }

  private static final int BLOCK = 1024;

  /** Lends its enumerator. The readers need no splits. */
  private final NumberSequenceSource numbers = new NumberSequenceSource(0, 0);
  private final int count;
  private final Events<T> events;

  MemorySource(int count, Events<T> events) {
    this.count = count;
    this.events = events;
  }

  @Override
  public SourceReader<T, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new SourceReader<>() {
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
      @Override public List<NumberSequenceSplit> snapshotState(long checkpoint) { return List.of(); }
      @Override public void start() {}
      @Override public void addSplits(List<NumberSequenceSplit> splits) {}
      @Override public void notifyNoMoreSplits() {}
      @Override public void close() {}
    };
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.BOUNDED;
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context) {
    return numbers.createEnumerator(context);
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> restoreEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context, Collection<NumberSequenceSplit> splits) {
    return numbers.restoreEnumerator(context, splits);
  }

  @Override
  public SimpleVersionedSerializer<NumberSequenceSplit> getSplitSerializer() {
    return numbers.getSplitSerializer();
  }

  @Override
  public SimpleVersionedSerializer<Collection<NumberSequenceSplit>> getEnumeratorCheckpointSerializer() {
    return numbers.getEnumeratorCheckpointSerializer();
  }
}
