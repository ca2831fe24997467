#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/text/record_reader.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <random>

using doctest::Contains;
using namespace millrace;
using namespace std::string_literals;

namespace {

using Lines = std::vector<std::string>;

/// A regular file, or a pipe that gives `drip` bytes at a time and runs dry in between.
class MemoryFile final : public InputFile {
 public:
  MemoryFile(std::string bytes, size_t drip) : bytes_(std::move(bytes)), drip_(drip) {}

  FileInfo info() const override {
    return {.kind = drip_ > 0 ? FileInfo::Kind::stream : FileInfo::Kind::regular, .size = bytes_.size()};
  }
  size_t read_at(uint64_t offset, std::span<char> into) const override {
    return bytes_.copy(into.data(), into.size(), offset);
  }
  std::optional<size_t> read(std::span<char> into) override {
    if (drip_ > 0 && (is_dry_ = !is_dry_)) return std::nullopt;
    const size_t count = read_at(offset_, drip_ > 0 ? into.first(std::min(drip_, into.size())) : into);
    offset_ += count;
    return count;
  }

 private:
  std::string bytes_;
  size_t drip_;
  size_t offset_ = 0;
  bool is_dry_ = false;
};

struct Setup {
  RecordReader::Options options;
  size_t drip = 0;
  /// Goes on with a new reader, from the saved position, after this many reads.
  int restart_after = -1;
};

/// Checks each record's line number on the way. The pieces of a long record are joined.
Lines read_all(const std::string& bytes, Setup setup = {}) {
  const auto open = [&] {
    return std::make_unique<RecordReader>(std::make_unique<MemoryFile>(bytes, setup.drip), "in", setup.options);
  };
  auto reader = open();
  Lines lines;
  Encoder buffer;
  const auto collect = [&](const Chunk& chunk) {
    const uint64_t line = reader->lines_before(chunk);
    if (chunk.is_piece) {
      REQUIRE(chunk.bytes.size() <= 2 * (setup.options.limits.max_record_size + setup.options.limits.chunk_size));
      if (line == lines.size()) lines.emplace_back();
      REQUIRE(line + 1 == lines.size());
      lines.back() += chunk.bytes;
      return;
    }
    REQUIRE(line == lines.size());
    std::array<std::string_view, 3> records;
    for (std::string_view rest = chunk.bytes; !rest.empty();) {
      lines.insert(lines.end(), records.begin(), records.begin() + reader->framing().split(rest, records));
    }
  };
  for (auto state = RecordReader::State::ready; state != RecordReader::State::finished;) {
    reader->read(buffer, [&](RecordReader::State next) { state = next; }, collect);
    if (--setup.restart_after == 0) {
      setup.options.resume_at = reader->position();
      reader = open();
    }
  }
  return lines;
}

/// The plain reference: at each byte, try each terminator.
Lines reference(std::string_view bytes, const Lines& terminators) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  Lines lines;
  std::string line;
  while (!bytes.empty()) {
    const auto found =
        std::find_if(terminators.begin(), terminators.end(), [&](auto& t) { return bytes.starts_with(t); });
    if (found == terminators.end()) line += bytes[0];
    if (found != terminators.end()) lines.push_back(std::exchange(line, ""));
    bytes.remove_prefix(found == terminators.end() ? 1 : found->size());
  }
  if (!line.empty()) lines.push_back(line);
  return lines;
}

void check_every_way(const std::string& bytes, const std::string& delimiter) {
  const Lines expected = reference(bytes, delimiter.empty() ? Lines{"\r\n", "\n", "\r"} : Lines{delimiter});
  Setup setup;
  if (!delimiter.empty()) setup.options.framing = delimiter_framing(delimiter);
  for (size_t size = 1; size <= bytes.size() + 1; ++size) {
    INFO("bytes ", bytes, ", delimiter ", delimiter, ", size ", size);
    setup.options.limits.chunk_size = size;
    REQUIRE(read_all(bytes, setup) == expected);
    REQUIRE(read_all(bytes, {setup.options, 1 + size % 3}) == expected);
    for (int reads = 1; reads <= 4; ++reads) REQUIRE(read_all(bytes, {setup.options, 0, reads}) == expected);
  }
}

std::string random_text(std::mt19937& random, std::string_view alphabet, size_t size) {
  std::string text;
  while (text.size() < size) text += alphabet[random() % alphabet.size()];
  return text;
}

std::string compressed(Compression compression, const Lines& members) {
  std::string bytes;
  for (const std::string& member : members) compress_member(compression, member, bytes);
  return bytes;
}

constexpr Compression kCompressions[] = {Compression::gzip, Compression::zstd, Compression::bzip2};

}  // namespace

TEST_CASE("lines end at LF, CRLF or CR, and the last needs no end") {
  CHECK(read_all("a\nb\r\nc\rd\n\n\r\re") == Lines{"a", "b", "c", "d", "", "", "", "e"});
  CHECK(read_all("a\n") == Lines{"a"});
  CHECK(read_all("").empty());
  CHECK(read_all("\xEF\xBB\xBF").empty());
  CHECK(read_all("BZh9 is text\n") == Lines{"BZh9 is text"});
}

TEST_CASE("every split point and buffer size gives the same records") {
  check_every_way("\xEF\xBB\xBFone\r\ntwo\r\n\r\nthree\r\r\n\xEF\xBB\xBF\n\rlast\r", "");
  check_every_way("\xEF\xBB", "");
  check_every_way("ABABCDABCABCxAABCAB", "ABC");
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    check_every_way(random_text(random, round % 2 == 0 ? "a\r\n" : "abcdefgh\r\n", random() % 40), "");
    for (const char* delimiter : {"a", "ab", "aa", "aab", "aba"}) {
      check_every_way(random_text(random, "aab", random() % 24), delimiter);
    }
  }
}

TEST_CASE("the vector scan agrees with the reference across blocks and batches") {
  std::mt19937 random(2);
  for (const std::string& alphabet : {"\n"s, "\r\n"s, "abc\r\n"s, std::string(200, 'x') + "\r\n"}) {
    Encoder bytes;
    bytes.raw(random_text(random, alphabet, 20'000));
    std::string_view rest = bytes.view();
    std::vector<std::string_view> lines(20'001);
    lines.resize(line_framing()->split(rest, lines));
    const Lines expected = reference(bytes.view(), {"\r\n", "\n", "\r"});
    CHECK(Lines(lines.begin(), lines.end()) == expected);
    CHECK(read_all(std::string(bytes.view()), {{.limits = {.chunk_size = 1500}}}) == expected);
  }
}

TEST_CASE("a record over the limit comes in pieces that lose nothing") {
  const Lines lines{"a", std::string(100, 'x'), "b", std::string(11, 'y'), std::string(57, 'z')};
  for (const std::string delimiter : {"\r\n", "<>", "||"}) {
    std::string bytes;
    for (const std::string& line : lines) bytes += (bytes.empty() ? "" : delimiter) + line;
    for (size_t size = 1; size < 40; ++size) {
      Setup setup{{.limits = {.chunk_size = size, .max_record_size = 10}}};
      if (delimiter != "\r\n") setup.options.framing = delimiter_framing(delimiter);
      CHECK(read_all(bytes, setup) == lines);
      CHECK(read_all(bytes, {setup.options, 3}) == lines);
    }
  }
}

TEST_CASE("every member of a compressed file is read") {
  for (const Compression compression : kCompressions) {
    const std::string bytes = compressed(compression, {"", "one\r", "\ntw", "", "o\n" + std::string(300, 'x')});
    const Lines expected{"one", "two", std::string(300, 'x')};
    for (const size_t size : {1, 2, 7, 64, 4096}) {
      CHECK(read_all(bytes, {{.limits = {.chunk_size = size}}}) == expected);
      CHECK(read_all(bytes, {{.limits = {.chunk_size = size}}, 0, 1}) == expected);
      CHECK(read_all(bytes, {.drip = size}) == expected);
    }
    CHECK(read_all(bytes + std::string(512, '\0')) == expected);
  }
}

TEST_CASE("a gzip header with extra data, a name and a comment may come in pieces") {
  std::string member = compressed(Compression::gzip, {"one\n"});
  member[3] = 0x1C;
  member.insert(10, "\x06\0BC\x02\0xyaccess.log\0a comment\0"s);
  for (size_t drip = 0; drip < 50; ++drip) CHECK(read_all(member + member, {.drip = drip}) == Lines{"one", "one"});
}

TEST_CASE("a truncated or corrupt member is an error") {
  for (const Compression compression : kCompressions) {
    const std::string first = compressed(compression, {"one\n"});
    const std::string both = first + compressed(compression, {"two and three\n"});
    for (size_t size = kMagicSize; size < both.size(); ++size) {
      if (size != first.size()) CHECK_THROWS_WITH_AS(read_all(both.substr(0, size)), Contains("is truncated"), IoError);
    }
    std::string flipped = both;
    flipped[both.size() - 3] ^= 0x10;
    CHECK_THROWS_WITH_AS(read_all(flipped), Contains("is corrupt"), IoError);
    CHECK_THROWS_WITH_AS(read_all(first + "plain text after it\n"), Contains("cannot read in past byte"), IoError);
  }
  CHECK_THROWS_WITH_AS(read_all("PK\x03\x04...."), Contains("it is in zip format"), IoError);
}

TEST_CASE("other encodings become UTF-8") {
  const std::string utf16 = "\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\x00\xDE"s;
  for (size_t size = 1; size < 12; ++size) {
    CHECK(read_all(utf16, {{.encoding = "UTF-16", .limits = {.chunk_size = size}}, size}) == Lines{"é", "😀"});
  }
  CHECK(read_all(compressed(Compression::gzip, {"caf\xE9"}), {{.encoding = "latin1"}}) == Lines{"café"});
  CHECK_THROWS_WITH_AS(read_all("ab\xE9", {{.encoding = "ascii"}}), "cannot read in past byte 2: it is not valid ascii",
                       IoError);
  CHECK_THROWS_WITH_AS(read_all(utf16 + "x", {{.encoding = "UTF-16"}}), Contains("ends inside"), IoError);
}
