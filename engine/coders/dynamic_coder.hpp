#pragma once

#include <millrace/engine/schema/row.hpp>

#include <functional>

namespace millrace {

/// A value whose type is known only from its coder:
///
///   bytes, string_utf8, varint, bool, double, row   a Value: Bytes, std::string, int64_t, bool, double, Row
///   nullable                                        a null Value, or the component's
///   length_prefix, custom_window                    the component's; Bytes behind a length_prefix if it is unknown
///   global_window, interval_window                  a Window
///   iterable, state_backed_iterable, tuple          a List of the items
///   kv                                              List{key, value}
///   sharded_key                                     List{shard id, key}
///   variant                                         List{index, value}
///   windowed_value, param_windowed_value            List{Timestamp, List of windows, PaneInfo, value}
///   timer                                           List{key, tag, List of windows}, and unless it is being cleared
///                                                   also the firing Timestamp, the hold and the PaneInfo
struct Dynamic {
  using List = std::vector<Dynamic>;

  std::variant<Value, Timestamp, Window, PaneInfo, List> data;

  bool operator==(const Dynamic&) const = default;
};

/// A coder built at run time from a CoderSpec. It never changes, and any thread may use it.
class DynamicCoder {
 public:
  /// An outer value runs to the end of its bytes, so a string that comes last in it needs no length.
  enum class Context { nested, outer };
  /// Gives the encoded items that a state-backed iterable's token stands for.
  using FetchState = std::function<std::string(std::string_view token)>;

  /// Throws Error for an unknown coder, wrong components or more than 64 levels.
  explicit DynamicCoder(const CoderSpec& spec, const FetchState& fetch = {}) : DynamicCoder(spec, fetch, 1) {}

  /// Throws Error if the value is not of this coder's shape.
  void encode(const Dynamic& value, Encoder& out, Context context = Context::nested) const;
  Dynamic decode(Decoder& in, Context context = Context::nested) const;

 private:
  enum class Form : uint8_t;

  DynamicCoder(const CoderSpec& spec, const FetchState& fetch, int depth);
  void encode_parts(const Dynamic::List& parts, Encoder& out, Context context) const;
  Dynamic::List decode_parts(Decoder& in, Context context) const;
  Dynamic::List decode_items(Decoder& in) const;
  Dynamic::List decode_timer(Decoder& in) const;
  void encode_timer(const Dynamic::List& parts, Encoder& out) const;

  Form form_;
  std::vector<DynamicCoder> parts_;
  Schema schema_;
  /// What a param_windowed_value coder gives every value.
  Dynamic::List constants_;
  FetchState fetch_;
};

}  // namespace millrace
