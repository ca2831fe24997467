#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>

#include <boost/uuid/detail/md5.hpp>
#include <boost/uuid/detail/sha1.hpp>
#include <xxhash.h>

#include <charconv>

// Encodings and hashes of the bytes of a text or a VARBINARY.

namespace millrace::sql {

namespace {

using enum TypeId;

Cell hex_of(std::string_view bytes, const Arguments& in) {
  write_hex(bytes, in.scratch());
  return in.keep(in.buffer.view());
}

Cell to_hex(const Arguments& in) {
  check_size(2 * in.text(0).size());
  return hex_of(in.text(0), in);
}

Cell integer_to_hex(const Arguments& in) {
  std::array<char, 16> digits{};
  return in.keep({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), in[0].low, 16).ptr});
}

/// The byte that the first two characters spell.
std::optional<uint8_t> hex_byte(std::string_view text) {
  uint8_t byte = 0;
  if (text.size() < 2 || std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2)
    return std::nullopt;
  return byte;
}

Cell from_hex(const Arguments& in) {
  const std::string_view text = in.text(0);
  Encoder& out = in.scratch();
  for (size_t at = 0; at < text.size(); at += 2) {
    const auto byte = hex_byte(text.substr(at));
    if (!byte) refuse_text(text, "is not pairs of hexadecimal digits");
    out.byte(*byte);
  }
  return in.keep(out.view());
}

class Base64 {
 public:
  Cell operator()(const Arguments& in) const {
    if (in.call.type == varchar) {
      write_scalar(layout_, &in[0], in.scratch());
      return in.keep(in.buffer.view());
    }
    const CellStorage storage(in.arena);
    Cell bytes{};
    read_scalar(layout_, in.text(0), {}, &bytes);
    return bytes;
  }

 private:
  Layout layout_ = cell_layout(varbinary);
};

Cell url_encode(const Arguments& in) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  Encoder& out = in.scratch();
  for (const char c : in.text(0)) {
    const bool is_plain = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') ||
                          std::string_view("-_.* ").find(c) != std::string_view::npos;
    out.byte(!is_plain ? '%' : c == ' ' ? '+' : c);
    if (is_plain) continue;
    out.byte(kDigits[static_cast<uint8_t>(c) >> 4]);
    out.byte(kDigits[c & 15]);
  }
  return in.keep(out.view());
}

Cell url_decode(const Arguments& in) {
  const std::string_view text = in.text(0);
  Encoder& out = in.scratch();
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' ? hex_byte(text.substr(at + 1)) : std::nullopt;
    out.byte(byte ? *byte : text[at] == '+' ? ' ' : text[at]);
    if (byte) at += 2;
  }
  return in.keep(out.view());
}

template <class Hash>
Cell digest(const Arguments& in) {
  Hash hash;
  hash.process_bytes(in.text(0).data(), in.text(0).size());
  typename Hash::digest_type parts;
  hash.get_digest(parts);
  // The parts are words before Boost 1.86, and bytes since.
  std::array<char, sizeof parts> bytes{};
  constexpr size_t kEach = sizeof parts[0];
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(parts[i / kEach] >> (8 * (kEach - 1 - (i % kEach))));
  return hex_of({bytes.data(), bytes.size()}, in);
}

Cell xxhash64(Cell bytes) { return {XXH64(bytes.text().data(), bytes.text().size(), 0), 0}; }

constexpr Signature kSignatures[] = {
    {"TO_HEX", varchar, {varchar}, kPlain<to_hex>},
    {"TO_HEX", varchar, {varbinary}, kPlain<to_hex>},
    {"TO_HEX", varchar, {bigint}, kPlain<integer_to_hex>},
    {"FROM_HEX", varbinary, {varchar}, kPlain<from_hex>, kMayFail},
    {"TO_BASE64", varchar, {varchar}, kernel<Base64>},
    {"TO_BASE64", varchar, {varbinary}, kernel<Base64>},
    {"FROM_BASE64", varbinary, {varchar}, kernel<Base64>, kMayFail},
    {"URL_ENCODE", varchar, {varchar}, kPlain<url_encode>},
    {"URL_DECODE", varchar, {varchar}, kPlain<url_decode>},
    {"MD5", varchar, {varchar}, kPlain<digest<boost::uuids::detail::md5>>},
    {"MD5", varchar, {varbinary}, kPlain<digest<boost::uuids::detail::md5>>},
    {"SHA1", varchar, {varchar}, kPlain<digest<boost::uuids::detail::sha1>>},
    {"SHA1", varchar, {varbinary}, kPlain<digest<boost::uuids::detail::sha1>>},
    {"XXHASH64", bigint, {varchar}, kPlain<xxhash64>},
    {"XXHASH64", bigint, {varbinary}, kPlain<xxhash64>},
};

}  // namespace

Family bytes_functions() { return {.signatures = kSignatures}; }

}  // namespace millrace::sql
