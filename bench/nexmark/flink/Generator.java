import java.nio.charset.StandardCharsets;
import java.util.function.IntUnaryOperator;
import java.util.function.LongFunction;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryStringData;

/** The events of connectors/nexmark/generator.hpp with seed 0, in Flink's internal types. One thread uses it. */
final class Generator {
  static final long FIRST_EVENT = 2;
  private static final long START = 1_735_689_600_000L;
  private static final int CYCLE = 50, FIRST_ID = 1000, LEAD = 10, NUMBERED = 10_000, CARD_SIZE = 19;
  private static final int LETTERS = 1 << 18, EXTRAS = 1 << 20;
  private static final int NAME = 0, USER = 1, DOMAIN = 2, CARD = 3, CITY = 4, STATE = 5, ITEM = 6, DESCRIPTION = 7,
      PRICE = 8, RESERVE = 9, EXPIRY = 10, CATEGORY = 11, PERSON = 12, AUCTION = 13, CHANNEL = 14, EXTRA = 15, DRAWS = 16;
  private static final String[] FIRST_NAMES =
      "Ada Bruno Carmen Dev Elena Farid Greta Hugo Imani Jonas Keiko".split(" ");
  private static final String[] SURNAMES = "Abara Berg Castro Dubois Evans Fischer Gupta Haddad Ito".split(" ");
  private static final String[] HOT_CHANNELS = {"Google", "Facebook", "Baidu", "Apple"};

  private final long rate;
  private final long origin = randomAt(0, 1);
  private final BinaryStringData[] names = new BinaryStringData[FIRST_NAMES.length * SURNAMES.length];
  private final BinaryStringData[] cities =
      texts("Tucson,San Diego,Sacramento,Pocatello,Eugene,Salem,Spokane,Tacoma,Casper,Laramie");
  private final BinaryStringData[] states = texts("AZ,CA,ID,OR,WA,WY");
  private final BinaryStringData[] channels = new BinaryStringData[NUMBERED + HOT_CHANNELS.length];
  private final BinaryStringData[] urls = new BinaryStringData[channels.length];
  private final MemorySegment[] letters = pool(LETTERS, randomAt(0, 3), random -> letterOr(' ', random));
  private final MemorySegment[] extras = pool(EXTRAS, randomAt(0, 4), random -> 'H' + (random * ('z' - 'H' + 1) >> 16));
  private final double[] coarsePrices = new double[256], finePrices = new double[256];

  Generator(long eventsPerSecond) {
    rate = eventsPerSecond;
    for (int i = 0; i < names.length; i++) {
      names[i] = text(FIRST_NAMES[i / SURNAMES.length] + " " + SURNAMES[i % SURNAMES.length]);
    }
    makeChannels(randomAt(0, 2));
    for (int i = 0; i < 256; i++) {
      coarsePrices[i] = 100 * Math.pow(1e6, i / 0x1p8);
      finePrices[i] = Math.pow(1e6, i / 0x1p16);
    }
  }

  /** 0 for a person, 1 for an auction and 2 for a bid. */
  static int type(long event) {
    long place = event % CYCLE;
    return place == 0 ? 0 : place <= 3 ? 1 : 2;
  }

  /** What makes each field of that type of event. */
  Field[] fields(int type) {
    Field time = e -> TimestampData.fromEpochMillis(START + offset(e));
    Field price = e -> priceFrom(bits(e, PRICE));
    return switch (type) {
      case 0 -> new Field[] {
        e -> FIRST_ID + e / CYCLE, this::name, this::email, this::card, this::city,
        e -> states[draw(e, STATE, states.length)], time,
        e -> extra(e, 200 - 8 - size(name(e)) - emailSize(e) - CARD_SIZE - size(city(e)) - 2)
      };
      case 1 -> new Field[] {
        e -> FIRST_ID + newestAuction(e), e -> word(e, ITEM, 20), e -> word(e, DESCRIPTION, 100), price,
        e -> priceFrom(bits(e, PRICE)) + priceFrom(bits(e, RESERVE)), time, this::expires,
        e -> FIRST_ID + somePerson(e, 0), e -> 10L + draw(e, CATEGORY, 5),
        e -> extra(e, 500 - 48 - size(word(e, ITEM, 20)) - size(word(e, DESCRIPTION, 100)))
      };
      default -> new Field[] {
        this::bidAuction, e -> 2 * FIRST_ID + somePerson(e, 1), price, e -> channels[channel(e)],
        e -> urls[channel(e)], time, e -> extra(e, 100 - 32)
      };
    };
  }

  interface Field extends LongFunction<Object> {}

  private static long randomAt(long origin, long count) {
    long word = origin + count * 0x9E3779B97F4A7C15L;
    word = (word ^ word >>> 30) * 0xBF58476D1CE4E5B9L;
    word = (word ^ word >>> 27) * 0x94D049BB133111EBL;
    return word ^ word >>> 31;
  }

  private static int below(long random, long limit) {
    return (int) ((random >>> 32) * limit >>> 32);
  }

  private long bits(long event, int which) {
    return randomAt(origin, event * DRAWS + which);
  }

  private int draw(long event, int which, long limit) {
    return below(bits(event, which), limit);
  }

  private static long either(boolean isFirst, long first, long second) {
    return second ^ (first ^ second) & (isFirst ? -1L : 0L);
  }

  private long offset(long event) {
    return (event - 1) * 1000 / rate;
  }

  private static long newestAuction(long event) {
    return event / CYCLE * 3 + Math.min(event % CYCLE, 3) - 1;
  }

  private long somePerson(long event, int afterHot) {
    long random = bits(event, PERSON), newest = event / CYCLE, active = Math.min(newest + 1, 1000);
    return either((random & 3) != 0, newest / 100 * 100 + afterHot, newest + 1 - active + below(random, active + LEAD));
  }

  private long bidAuction(long event) {
    long random = bits(event, AUCTION), newest = newestAuction(event), oldest = Math.max(newest - 100, 0);
    return FIRST_ID + either((random & 1) != 0, newest / 100 * 100, oldest + below(random, newest + LEAD + 1 - oldest));
  }

  private long priceFrom(long random) {
    double rest = (random << 16 >>> 16) * (13.815510557964274 / 0x1p64);
    double price = coarsePrices[(int) (random >>> 56)] * finePrices[(int) (random >>> 48) & 0xFF];
    return (long) (price * (1 + rest + rest * rest / 2) + 0.5);
  }

  private TimestampData expires(long event) {
    long horizon = offset(event + 1666) - offset(event);
    return TimestampData.fromEpochMillis(START + offset(event) + 1 + draw(event, EXPIRY, Math.max(2 * horizon, 1)));
  }

  private int channel(long event) {
    long random = bits(event, CHANNEL);
    return (int) either((random & 1) != 0, NUMBERED + (random >>> 1 & 3), below(random, NUMBERED));
  }

  private BinaryStringData name(long event) {
    return names[draw(event, NAME, names.length)];
  }

  private BinaryStringData city(long event) {
    return cities[draw(event, CITY, cities.length)];
  }

  private BinaryStringData word(long event, int which, int limit) {
    long random = bits(event, which);
    int begin = below(random << 32, LETTERS - limit), end = begin + 3 + below(random, limit - 3);
    while (begin < end && letters[0].get(begin) == ' ') begin++;
    while (begin < end && letters[0].get(end - 1) == ' ') end--;
    return BinaryStringData.fromAddress(letters, begin, end - begin);
  }

  private StringData extra(long event, int size) {
    long random = bits(event, EXTRA);
    int spread = (size + 2) / 5, length = size - spread + below(random, 2L * spread);
    return BinaryStringData.fromAddress(extras, below(random << 32, EXTRAS - length), length);
  }

  private StringData email(long event) {
    return text(word(event, USER, 7) + "@" + word(event, DOMAIN, 5) + ".com");
  }

  private int emailSize(long event) {
    return size(word(event, USER, 7)) + size(word(event, DOMAIN, 5)) + 5;
  }

  private StringData card(long event) {
    byte[] card = new byte[CARD_SIZE];
    long digits = bits(event, CARD);
    for (int at = 0; at < CARD_SIZE; at++) {
      if (at % 5 == 4) {
        card[at] = ' ';
      } else {
        long tens = (digits >>> 1) / 5;
        card[at] = (byte) ('0' + digits - 10 * tens);
        digits = tens;
      }
    }
    return StringData.fromBytes(card);
  }

  private void makeChannels(long from) {
    long count = 0;
    for (int i = 0; i < channels.length; i++) {
      StringBuilder url = new StringBuilder("https://www.nexmark.com/");
      for (int folder = 0; folder < 3; folder++) {
        int length = 3 + below(randomAt(from, ++count), 2);
        long random = randomAt(from, ++count);
        for (int at = 0; at < length; at++) url.append(letterOr('_', (int) (random >>> 16 * at) & 0xFFFF));
        url.append('/');
      }
      url.append("item.htm?query=1");
      if (i < NUMBERED && below(randomAt(from, ++count), 10) > 0) {
        url.append("&channel_id=").append(Math.abs((long) Integer.reverse(i)));
      }
      channels[i] = text(i < NUMBERED ? "channel-" + i : HOT_CHANNELS[i - NUMBERED]);
      urls[i] = text(url.toString());
    }
  }

  private static char letterOr(char space, int random) {
    int choice = random * 13 * 26 >> 16;
    return choice < 26 ? space : (char) ('a' + choice % 26);
  }

  private static MemorySegment[] pool(int size, long from, IntUnaryOperator character) {
    byte[] bytes = new byte[size];
    for (int at = 0; at < size; at += 4) {
      long random = randomAt(from, at);
      for (int i = 0; i < 4; i++) bytes[at + i] = (byte) character.applyAsInt((int) (random >>> 16 * i) & 0xFFFF);
    }
    return new MemorySegment[] {MemorySegmentFactory.wrap(bytes)};
  }

  private static int size(BinaryStringData text) {
    return text.getSizeInBytes();
  }

  private static BinaryStringData text(String text) {
    return BinaryStringData.fromBytes(text.getBytes(StandardCharsets.UTF_8));
  }

  private static BinaryStringData[] texts(String list) {
    return java.util.Arrays.stream(list.split(",")).map(Generator::text).toArray(BinaryStringData[]::new);
  }
}
