import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** What both JVM peers read and write. Jackson's streaming parser takes only the two fields that count. */
public class View {
  private static final JsonFactory JSON = new JsonFactory();

  public String page;
  public long bytes;

  public static View parse(byte[] json) {
    View view = new View();
    try (JsonParser parser = JSON.createParser(json)) {
      parser.nextToken();
      for (String name; (name = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (name) {
          case "page" -> view.page = parser.getText();
          case "bytes" -> view.bytes = parser.getLongValue();
          default -> parser.skipChildren();
        }
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    return view;
  }

  public static byte[] result(String page, long windowStart, long views, long bytes) {
    String json = "{\"page\":\"" + page + "\",\"minute\":" + windowStart / 60_000 + ",\"views\":" + views
        + ",\"bytes\":" + bytes + "}";
    return json.getBytes(StandardCharsets.UTF_8);
  }
}
