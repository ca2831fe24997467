#include <millrace/connectors/filesystems/conversion.hpp>

#include <fmt/core.h>
#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

namespace millrace {
namespace {

class ConvertedStream final : public ByteStream {
 public:
  ConvertedStream(std::unique_ptr<ByteStream> source, std::unique_ptr<Conversion> conversion, std::string path)
      : source_(std::move(source)), conversion_(std::move(conversion)), path_(std::move(path)) {}

  std::optional<size_t> read(std::span<char> into) override {
    if (spill_.empty()) {
      if (into.size() >= spill_buffer_.size()) return produce(into);
      const std::optional<size_t> count = produce(spill_buffer_);
      if (!count) return count;
      spill_ = {spill_buffer_.data(), *count};
    }
    const size_t count = spill_.copy(into.data(), into.size());
    spill_.remove_prefix(count);
    return count;
  }

 private:
  std::optional<size_t> produce(std::span<char> into) {
    while (true) {
      std::span<char> out = into;
      const size_t unread = in_.size();
      naming_place([&] { conversion_->convert(in_, out); });
      if (out.size() < into.size()) return into.size() - out.size();
      if (in_.size() < unread) continue;
      const std::optional<size_t> count = refill();
      if (count == 0) naming_place([&] { conversion_->finish(in_); });
      if (count.value_or(0) == 0) return count;
    }
  }

  std::optional<size_t> refill() {
    if (!in_.empty()) std::memmove(in_buffer_.data(), in_.data(), in_.size());
    const std::optional<size_t> count = source_->read(std::span(in_buffer_).subspan(in_.size()));
    in_ = {in_buffer_.data(), in_.size() + count.value_or(0)};
    bytes_read_ += count.value_or(0);
    return count;
  }

  template <class Step>
  void naming_place(Step step) {
    try {
      step();
    } catch (const Error& error) {
      throw IoError(fmt::format("cannot read {} past byte {}: {}", path_, bytes_read_ - in_.size(), error.what()));
    }
  }

  std::unique_ptr<ByteStream> source_;
  std::unique_ptr<Conversion> conversion_;
  std::string path_;
  uint64_t bytes_read_ = 0;
  std::string_view in_;
  std::array<char, size_t{128} << 10> in_buffer_;
  /// Output waits here when the caller's buffer may be too small for one character.
  std::string_view spill_;
  std::array<char, 32> spill_buffer_;
};

class Iconv final : public Conversion {
 public:
  explicit Iconv(const std::string& encoding) : encoding_(encoding), state_(::iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<intptr_t>(state_) == -1) {
      throw GraphError(fmt::format("unknown encoding \"{}\"; `iconv -l` lists the known ones", encoding));
    }
  }
  Iconv(const Iconv&) = delete;
  Iconv& operator=(const Iconv&) = delete;
  ~Iconv() override { ::iconv_close(state_); }

  void convert(std::string_view& in, std::span<char>& out) override {
    if (in.empty()) return;
    char* from = const_cast<char*>(in.data());
    char* to = out.data();
    size_t from_left = in.size();
    size_t to_left = out.size();
    const bool stopped = ::iconv(state_, &from, &from_left, &to, &to_left) == static_cast<size_t>(-1);
    in = {from, from_left};
    out = {to, to_left};
    if (stopped && errno == EILSEQ) throw Error(fmt::format("it is not valid {}", encoding_));
  }

  void finish(std::string_view left) override {
    if (!left.empty()) throw Error(fmt::format("it ends inside a {} character", encoding_));
  }

 private:
  std::string encoding_;
  iconv_t state_;
};

}  // namespace

std::unique_ptr<ByteStream> convert(std::unique_ptr<ByteStream> source, std::unique_ptr<Conversion> conversion,
                                    std::string path) {
  return std::make_unique<ConvertedStream>(std::move(source), std::move(conversion), std::move(path));
}

std::unique_ptr<Conversion> from_encoding(const std::string& encoding) { return std::make_unique<Iconv>(encoding); }

}  // namespace millrace
