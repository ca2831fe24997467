#pragma once

#include <millrace/engine/runtime/node_context.hpp>
#include <millrace/engine/sql/join/join_spec.hpp>
#include <millrace/engine/state/window_table.hpp>

// A row of either side of a join as one string, which the exchange and the row store copy whole. This is a stored
// format: a byte of flags, the deadline in milliseconds as 8 bytes with the lowest first, and the body. The body is the
// sized key, then what the side's RecordCodec writes. In a join per window the key ends in the window's two ends, 8
// bytes each with the highest first.

namespace millrace::sql {

/// The deadline of a row that is kept for as long as there is input.
inline constexpr Timestamp kEndOfInput = Window::global().max_timestamp();

struct RowBody {
  explicit RowBody(std::string_view body) {
    Decoder in(body);
    key = in.sized();
    cells = body.substr(body.size() - in.remaining());
  }

  std::string_view key;
  std::string_view cells;
};

/// The window at the end of a key.
Window window_of_key(std::string_view key);

class TaggedRow {
 public:
  enum Flag : uint8_t {
    kIsRight = 1,
    kRetracts = 2,
    /// It can match nothing.
    kIsAlone = 4,
    /// All rows of the other side came before it.
    kIsLast = 8,
  };
  static constexpr size_t kHeadSize = 1 + sizeof(int64_t);

  explicit TaggedRow(std::string_view bytes) : bytes_(bytes) {}
  /// Starts a row, whose body the caller appends.
  static void write_head(uint8_t flags, Timestamp deadline, Encoder& out) {
    char* const head = out.extend(kHeadSize);
    const int64_t millis = deadline.millis();
    *head = static_cast<char>(flags);
    std::memcpy(head + 1, &millis, sizeof millis);
  }

  bool has(Flag flag) const { return (bytes_[0] & flag) != 0; }
  Side side() const { return has(kIsRight) ? kRight : kLeft; }
  Timestamp deadline() const { return Timestamp::from_millis(static_cast<int64_t>(Key::load<uint64_t>(&bytes_[1]))); }
  std::string_view body() const { return bytes_.substr(kHeadSize); }

 private:
  std::string_view bytes_;
};

/// A KeyReader for tagged rows.
void read_tagged_keys(const Batch& batch, KeyColumn& keys);

/// Whether none of the side's required cells is NULL.
inline bool can_match(const SideSpec& side, const Cell* record) {
  bool can = true;
  for (const size_t position : side.required) can &= !record[position].is_null();
  return can;
}

/// Tags one side's records on one lane. It rejects those that are late, and leaves out those that can give nothing.
class RowTagger {
 public:
  /// Every row gets `flags`.
  RowTagger(const JoinSpec& spec, Side side, uint8_t flags = 0);

  void tag(const Batch& batch, NodeContext& context, Outlet& out);

 private:
  void tag_rows(const Batch& batch, Selection rows, NodeContext& context, Outlet& out);
  bool reject_if_late(const Batch& batch, size_t row, NodeContext& context) const;
  Timestamp window_deadline(const Window& window) const;

  const JoinSpec& spec_;
  const SideSpec& side_;
  bool is_preserved_;
  uint8_t flags_;
  KeyColumn keys_;
  WindowSplitter splitter_;
  Encoder bytes_;
  std::vector<size_t> ends_;
  std::vector<std::string_view> tagged_;
};

}  // namespace millrace::sql
