import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.SourceProvider;
import org.apache.flink.table.connector.source.abilities.SupportsProjectionPushDown;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;

/** The tables of the benchmark: the events, the side input of q13, and the sink. */
public final class Connector implements DynamicTableSourceFactory, DynamicTableSinkFactory {
  @Override
  public String factoryIdentifier() {
    return "nexmark";
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }

  @Override
  public DynamicTableSource createDynamicTableSource(Context context) {
    Map<String, String> options = context.getCatalogTable().getOptions();
    if (options.containsKey("keys")) return new SideTable(Integer.parseInt(options.get("keys")));
    int[][] everything = {{0}, {1}, {2}, {3}};
    return new EventTable(Long.parseLong(options.get("events")), Long.parseLong(options.get("rate")), everything);
  }

  @Override
  public DynamicTableSink createDynamicTableSink(Context context) {
    LogicalType[] types = context.getPhysicalRowDataType().getLogicalType().getChildren().toArray(LogicalType[]::new);
    return new DrainTable(new Drain(types, context.getCatalogTable().getOptions().get("keep-rows").equals("true")));
  }

  private static final class EventTable implements ScanTableSource, SupportsProjectionPushDown {
    private final long events, rate;
    private int[][] paths;

    EventTable(long events, long rate, int[][] paths) {
      this.events = events;
      this.rate = rate;
      this.paths = paths;
    }

    @Override
    public boolean supportsNestedProjection() {
      return true;
    }

    @Override
    public void applyProjection(int[][] wanted, DataType unused) {
      paths = wanted;
    }

    @Override
    public ChangelogMode getChangelogMode() {
      return ChangelogMode.insertOnly();
    }

    @Override
    public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
      return SourceProvider.of(new EventSource(events, rate, paths));
    }

    @Override
    public DynamicTableSource copy() {
      return new EventTable(events, rate, paths);
    }

    @Override
    public String asSummaryString() {
      return "events";
    }
  }

  private record SideTable(int keys) implements LookupTableSource {
    @Override
    public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
      return LookupFunctionProvider.of(new SideLookup(keys));
    }

    @Override
    public DynamicTableSource copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return "side input";
    }
  }

  /** In an array, which no table that is read from a file could beat. */
  public static final class SideLookup extends LookupFunction {
    private final int keys;
    private transient List<List<RowData>> rows;

    SideLookup(int keys) {
      this.keys = keys;
    }

    @Override
    public void open(FunctionContext context) {
      rows = LongStream.range(0, keys)
          .mapToObj(key -> List.<RowData>of(GenericRowData.of(key, StringData.fromString(Long.toString(key)))))
          .toList();
    }

    @Override
    public Collection<RowData> lookup(RowData key) {
      return rows.get((int) key.getLong(0));
    }
  }

  private record DrainTable(Drain sink) implements DynamicTableSink {
    @Override
    public ChangelogMode getChangelogMode(ChangelogMode requested) {
      return ChangelogMode.all();
    }

    @Override
    public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
      return SinkV2Provider.of(sink);
    }

    @Override
    public DynamicTableSink copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return "drain";
    }
  }
}
