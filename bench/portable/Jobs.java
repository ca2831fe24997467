import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.beam.sdk.Pipeline;
import org.apache.beam.sdk.io.TextIO;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.apache.beam.sdk.transforms.Count;
import org.apache.beam.sdk.transforms.DoFn;
import org.apache.beam.sdk.transforms.MapElements;
import org.apache.beam.sdk.transforms.ParDo;
import org.apache.beam.sdk.transforms.Sum;
import org.apache.beam.sdk.values.KV;
import org.apache.beam.sdk.values.PCollection;
import org.apache.beam.sdk.values.TypeDescriptors;

/** Jobs words|json FILE HOST:PORT SLOTS JAR: the job in Beam's Java SDK, on the classic FlinkRunner. */
public final class Jobs {
  /** A loop, which is several times faster than the regular expression of Beam's example. */
  static final class Words extends DoFn<String, String> {
    @ProcessElement
    public void process(@Element String line, OutputReceiver<String> out) {
      int start = 0;
      for (int i = 0; i <= line.length(); i++) {
        if (i < line.length() && Character.isLetter(line.charAt(i))) continue;
        if (i > start) out.output(line.substring(start, i));
        start = i + 1;
      }
    }
  }

  @JsonIgnoreProperties(ignoreUnknown = true)
  static final class Traffic {
    public String path;
    public long bytes;
  }

  static final class Parse extends DoFn<String, KV<String, Long>> {
    private static final ObjectReader READER = new ObjectMapper().readerFor(Traffic.class);

    @ProcessElement
    public void process(@Element String line, OutputReceiver<KV<String, Long>> out) throws IOException {
      Traffic traffic = READER.readValue(line);
      out.output(KV.of(traffic.path, traffic.bytes));
    }
  }

  public static void main(String[] args) {
    Pipeline p =
        Pipeline.create(
            PipelineOptionsFactory.fromArgs(
                    "--runner=FlinkRunner",
                    "--flinkMaster=" + args[2],
                    "--parallelism=" + args[3],
                    "--filesToStage=" + args[4],
                    "--objectReuse",
                    "--fasterCopy",
                    "--disableMetrics",
                    "--experiments=use_deprecated_read")
                .create());
    boolean isWords = args[0].equals("words");
    String separator = isWords ? ": " : ",";
    PCollection<String> lines = p.apply(TextIO.read().from(args[1]));
    PCollection<KV<String, Long>> totals =
        isWords
            ? lines.apply(ParDo.of(new Words())).apply(Count.perElement())
            : lines.apply(ParDo.of(new Parse())).apply(Sum.longsPerKey());
    totals
        .apply(MapElements.into(TypeDescriptors.strings()).via(kv -> kv.getKey() + separator + kv.getValue()))
        .apply(TextIO.write().to(Path.of("out").toAbsolutePath().toString()));

    long start = System.nanoTime();
    p.run().waitUntilFinish();
    System.out.println("[" + (System.nanoTime() - start) / 1e9 + ", 0]");
    System.exit(0);
  }
}
