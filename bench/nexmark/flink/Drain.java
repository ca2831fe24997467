import java.io.Serializable;
import java.util.Queue;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.data.util.RowDataUtil;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;

/** As our blackhole table: reads every byte of every field, and counts the rows that the changelog leaves. */
record Drain(LogicalType[] types, boolean keepsRows) implements Sink<RowData>, Serializable {
  static final AtomicLong NET_ROWS = new AtomicLong();
  /** The changelog as CSV, if it is kept. */
  static final Queue<String> LINES = new ConcurrentLinkedQueue<>();
  /** So that no compiler leaves the reading out. */
  static volatile long seen;

  @Override
  public SinkWriter<RowData> createWriter(WriterInitContext context) {
    return new SinkWriter<>() {
      private long sum, rows;

      @Override
      public void write(RowData row, Context unused) {
        for (int i = 0; i < types.length; i++) sum += row.isNullAt(i) ? 0 : read(row, i);
        rows += RowDataUtil.isAccumulateMsg(row) ? 1 : -1;
        if (keepsRows) LINES.add(line(row));
      }

      @Override
      public void flush(boolean isEnd) {
        if (!isEnd) return;
        seen = sum;
        NET_ROWS.addAndGet(rows);
        rows = 0;
        Meter.stop();
      }

      @Override
      public void close() {}
    };
  }

  private long read(RowData row, int at) {
    return switch (types[at].getTypeRoot()) {
      case INTEGER -> row.getInt(at);
      case BIGINT -> row.getLong(at);
      case TIMESTAMP_WITHOUT_TIME_ZONE -> row.getTimestamp(at, 3).getMillisecond();
      case CHAR, VARCHAR -> read((BinaryStringData) row.getString(at));
      case DECIMAL -> row.getDecimal(at, ((DecimalType) types[at]).getPrecision(), ((DecimalType) types[at]).getScale())
          .hashCode();
      default -> throw new IllegalArgumentException("no query gives " + types[at]);
    };
  }

  private static long read(BinaryStringData text) {
    MemorySegment[] segments = text.getSegments();
    if (segments.length > 1) return text.hashCode();
    long sum = 0;
    int at = text.getOffset(), end = at + text.getSizeInBytes();
    for (; at + 8 <= end; at += 8) sum += segments[0].getLong(at);
    for (; at < end; at++) sum += segments[0].get(at);
    return sum;
  }

  private String line(RowData row) {
    StringJoiner line = new StringJoiner(",").add(row.getRowKind().shortString());
    for (int i = 0; i < types.length; i++) {
      Object value = RowData.createFieldGetter(types[i], i).getFieldOrNull(row);
      line.add(value == null ? "" : value instanceof org.apache.flink.table.data.TimestampData time
          ? time.toInstant().toString() : value.toString());
    }
    return line.toString();
  }
}
