import java.util.Arrays;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;

/** Makes rows of the columns and nested fields that a query uses, and no others. One thread uses it. */
final class Events {
  private static final int ANY = -1;

  private final Generator.Field[] fields;
  /** The type of the events for which each field is not null. */
  private final int[] types;
  private final GenericRowData row;

  /** Each path is a column's position, and perhaps that of one of its fields. */
  Events(long rate, int[][] paths) {
    Generator generator = new Generator(rate);
    types = Arrays.stream(paths).mapToInt(path -> path[0] - 1).toArray();
    fields = Arrays.stream(paths).map(path -> field(generator, path)).toArray(Generator.Field[]::new);
    row = new GenericRowData(paths.length);
  }

  void emit(long first, long end, ReaderOutput<RowData> output) {
    for (long event = first; event < end; event++) {
      int type = Generator.type(event);
      for (int i = 0; i < fields.length; i++) {
        row.setField(i, types[i] == type || types[i] == ANY ? fields[i].apply(event) : null);
      }
      output.collect(row);
    }
  }

  private static Generator.Field field(Generator generator, int[] path) {
    if (path[0] == 0) return Generator::type;
    Generator.Field[] all = generator.fields(path[0] - 1);
    if (path.length > 1) return all[path[1]];
    GenericRowData nested = new GenericRowData(all.length);
    return event -> {
      for (int i = 0; i < all.length; i++) nested.setField(i, all[i].apply(event));
      return nested;
    };
  }
}
