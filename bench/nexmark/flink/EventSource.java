import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.table.data.RowData;

/** Gives each subtask every n-th block of the events, in order. */
final class EventSource extends SplitlessSource<RowData> {
  private static final int BLOCK = 1024;

  private final long end, rate;
  private final int[][] paths;

  EventSource(long count, long rate, int[][] paths) {
    this.end = Generator.FIRST_EVENT + count;
    this.rate = rate;
    this.paths = paths;
  }

  @Override
  public SourceReader<RowData, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new Reader<>() {
      private final Events events = new Events(rate, paths);
      private long next = Generator.FIRST_EVENT + context.getIndexOfSubtask() * BLOCK;

      @Override
      public InputStatus pollNext(ReaderOutput<RowData> output) {
        Meter.start();
        events.emit(next, Math.min(end, next + BLOCK), output);
        next += context.currentParallelism() * BLOCK;
        return next < end ? InputStatus.MORE_AVAILABLE : InputStatus.END_OF_INPUT;
      }

      @Override
      public CompletableFuture<Void> isAvailable() {
        return CompletableFuture.completedFuture(null);
      }
    };
  }
}
