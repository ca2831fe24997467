#include <millrace/connectors/filesystems/compression.hpp>

#include <bzlib.h>
#include <fmt/core.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>
#include <vector>

namespace millrace {
namespace {

using namespace std::string_view_literals;

/// ISA-L and bzip2 count bytes in 32 bits.
constexpr size_t kMaxPiece = size_t{1} << 30;

unsigned piece(size_t size) { return static_cast<unsigned>(std::min(size, kMaxPiece)); }

/// ISA-L does not write to its input, whatever the type says.
uint8_t* isal_bytes(const char* bytes) { return reinterpret_cast<uint8_t*>(const_cast<char*>(bytes)); }

/// A file of members, one after another.
class Decompressor : public Conversion {
 public:
  explicit Decompressor(std::string_view format) : format_(format) {}
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  void convert(std::string_view& in, std::span<char>& out) final {
    if (!in_member_) {
      in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));  // Padding, as tapes and `dd` add.
      if (in.empty()) return;
      start_member();
    }
    const Progress progress = decompress(in, out);
    in.remove_prefix(progress.consumed);
    out = out.subspan(progress.produced);
    in_member_ = !progress.member_ended;
  }

  void finish(std::string_view /*left*/) final {
    if (in_member_) throw Error(fmt::format("its {} data is truncated", format_));
  }

 protected:
  struct Progress {
    size_t consumed;
    size_t produced;
    bool member_ended;
  };

  virtual void start_member() {}
  virtual Progress decompress(std::string_view in, std::span<char> out) = 0;

  [[noreturn]] void fail(const char* cause) const {
    throw Error(fmt::format("its {} data is corrupt ({})", format_, cause));
  }

 private:
  std::string_view format_;
  bool in_member_ = false;
};

class Gunzip final : public Decompressor {
 public:
  Gunzip() : Decompressor("gzip") {}

 private:
  void start_member() override {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    isal_gzip_header_init(&header_);
    in_header_ = true;
  }

  Progress decompress(std::string_view in, std::span<char> out) override {
    state_.next_in = isal_bytes(in.data());
    state_.avail_in = piece(in.size());
    state_.next_out = isal_bytes(out.data());
    state_.avail_out = piece(out.size());
    // Left to isal_inflate(), a header that comes in pieces would lose its flags.
    if (in_header_ && !in.empty()) in_header_ = check(isal_read_gzip_header(&state_, &header_)) != ISAL_DECOMP_OK;
    if (!in_header_) check(isal_inflate(&state_));
    return {piece(in.size()) - state_.avail_in, piece(out.size()) - state_.avail_out,
            state_.block_state == ISAL_BLOCK_FINISH};
  }

  int check(int status) const {
    if (status == ISAL_INCORRECT_CHECKSUM) fail("bad checksum");
    if (status < 0) fail(in_header_ ? "bad header" : "bad block");
    return status;
  }

  inflate_state state_{};
  isal_gzip_header header_{};
  bool in_header_ = false;
};

class Unzstd final : public Decompressor {
 public:
  Unzstd() : Decompressor("zstd") {
    if (context_ == nullptr) throw std::bad_alloc();
  }
  ~Unzstd() override { ZSTD_freeDCtx(context_); }

 private:
  Progress decompress(std::string_view in, std::span<char> out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_isError(status) != 0) fail(ZSTD_getErrorName(status));
    return {from.pos, to.pos, status == 0};
  }

  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class Bunzip2 final : public Decompressor {
 public:
  Bunzip2() : Decompressor("bzip2") {}
  ~Bunzip2() override { BZ2_bzDecompressEnd(&stream_); }

 private:
  void start_member() override {
    BZ2_bzDecompressEnd(&stream_);
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  Progress decompress(std::string_view in, std::span<char> out) override {
    stream_.next_in = const_cast<char*>(in.data());
    stream_.avail_in = piece(in.size());
    stream_.next_out = out.data();
    stream_.avail_out = piece(out.size());
    const int status = BZ2_bzDecompress(&stream_);
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    if (status != BZ_OK && status != BZ_STREAM_END) fail(status == BZ_DATA_ERROR_MAGIC ? "bad header" : "bad block");
    return {piece(in.size()) - stream_.avail_in, piece(out.size()) - stream_.avail_out, status == BZ_STREAM_END};
  }

  bz_stream stream_{};
};

// Each of these writes one member and returns its size. `out` is large enough, so only memory can run out.

size_t gzip(std::string_view in, std::span<char> out) {
  const auto stream = std::make_unique<isal_zstream>();
  std::vector<uint8_t> workspace(ISAL_DEF_LVL2_DEFAULT);
  isal_deflate_stateless_init(stream.get());
  stream->gzip_flag = IGZIP_GZIP;
  stream->end_of_stream = 1;
  stream->level = 2;
  stream->level_buf = workspace.data();
  stream->level_buf_size = piece(workspace.size());
  stream->next_in = isal_bytes(in.data());
  stream->avail_in = piece(in.size());
  stream->next_out = isal_bytes(out.data());
  stream->avail_out = static_cast<unsigned>(out.size());
  if (isal_deflate_stateless(stream.get()) != COMP_OK) throw std::bad_alloc();
  return stream->total_out;
}

size_t zstd(std::string_view in, std::span<char> out) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const size_t size = ZSTD_compress2(context.get(), out.data(), out.size(), in.data(), in.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  return size;
}

size_t bzip2(std::string_view in, std::span<char> out) {
  auto size = static_cast<unsigned>(out.size());
  char* from = const_cast<char*>(in.empty() ? "" : in.data());
  if (BZ2_bzBuffToBuffCompress(out.data(), &size, from, piece(in.size()), 9, 0, 0) != BZ_OK) throw std::bad_alloc();
  return size;
}

template <class Kind>
std::unique_ptr<Conversion> make() {
  return std::make_unique<Kind>();
}

struct Codec {
  std::string_view suffix;
  std::unique_ptr<Conversion> (*decompressor)();
  size_t (*compress)(std::string_view in, std::span<char> out);
};

/// Indexed by Compression.
constexpr std::array<Codec, 4> kCodecs{{
    {"", nullptr, nullptr},
    {".gz", make<Gunzip>, gzip},
    {".zst", make<Unzstd>, zstd},
    {".bz2", make<Bunzip2>, bzip2},
}};

const Codec& codec_of(Compression compression) { return kCodecs.at(static_cast<size_t>(compression)); }

/// How a format's files start. `?` stands for any byte but a line end, so a short line is never held back.
struct Magic {
  std::string_view bytes;
  Compression compression;
  std::string_view unsupported_format;
};

constexpr std::array<Magic, 8> kMagics{{
    {"\x1f\x8b", Compression::gzip},
    {"\x28\xb5\x2f\xfd", Compression::zstd},
    {"\x50\x2a\x4d\x18", Compression::zstd},  // The skippable frame that pzstd starts with.
    {"BZh?1AY&SY", Compression::bzip2},
    {"BZh?\x17\x72\x45\x38\x50\x90", Compression::bzip2},  // An empty member.
    {"PK\x03\x04", Compression::none, "zip"},
    {"\xfd\x37\x7a\x58\x5a\x00"sv, Compression::none, "xz"},
    {"\x04\x22\x4d\x18", Compression::none, "lz4"},
}};

}  // namespace

std::string_view suffix_of(Compression compression) { return codec_of(compression).suffix; }

Compression compression_named_by(std::string_view name) {
  for (size_t i = 1; i < kCodecs.size(); ++i) {
    if (name.ends_with(kCodecs[i].suffix)) return static_cast<Compression>(i);
  }
  return Compression::none;
}

std::optional<Compression> detect_compression(std::string_view head, const std::string& path) {
  for (const Magic& magic : kMagics) {
    const std::string_view seen = head.substr(0, magic.bytes.size());
    const auto fits = [](char byte, char wanted) { return wanted == '?' ? byte != '\n' : byte == wanted; };
    if (!std::equal(seen.begin(), seen.end(), magic.bytes.begin(), fits)) continue;
    if (seen.size() < magic.bytes.size()) return std::nullopt;
    if (magic.unsupported_format.empty()) return magic.compression;
    throw IoError(fmt::format("cannot read {}: it is in {} format; unpack it, or use gzip, zstd or bzip2", path,
                              magic.unsupported_format));
  }
  return Compression::none;
}

std::unique_ptr<Conversion> decompressor(Compression compression) { return codec_of(compression).decompressor(); }

void compress_member(Compression compression, std::string_view bytes, std::string& out) {
  if (compression == Compression::none) {
    out += bytes;
    return;
  }
  do {
    const std::string_view member = bytes.substr(0, kMaxPiece);
    const size_t start = out.size();
    out.resize(start + member.size() + member.size() / 64 + 1024);  // Above each library's worst case.
    out.resize(start + codec_of(compression).compress(member, std::span(out).subspan(start)));
    bytes.remove_prefix(member.size());
  } while (!bytes.empty());
}

}  // namespace millrace
