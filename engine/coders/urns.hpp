#pragma once

/// The names of coders. Those that begin with "beam:" write exactly the bytes that Beam's other SDKs write.
namespace millrace::coder_urn {

inline constexpr const char* kBytes = "beam:coder:bytes:v1";
inline constexpr const char* kString = "beam:coder:string_utf8:v1";
inline constexpr const char* kBool = "beam:coder:bool:v1";
inline constexpr const char* kVarint = "beam:coder:varint:v1";
inline constexpr const char* kDouble = "beam:coder:double:v1";
inline constexpr const char* kKv = "beam:coder:kv:v1";
inline constexpr const char* kNullable = "beam:coder:nullable:v1";
inline constexpr const char* kLengthPrefix = "beam:coder:length_prefix:v1";
inline constexpr const char* kIterable = "beam:coder:iterable:v1";
inline constexpr const char* kStateBackedIterable = "beam:coder:state_backed_iterable:v1";
inline constexpr const char* kGlobalWindow = "beam:coder:global_window:v1";
inline constexpr const char* kIntervalWindow = "beam:coder:interval_window:v1";
inline constexpr const char* kCustomWindow = "beam:coder:custom_window:v1";
inline constexpr const char* kWindowedValue = "beam:coder:windowed_value:v1";
inline constexpr const char* kParamWindowedValue = "beam:coder:param_windowed_value:v1";
inline constexpr const char* kTimer = "beam:coder:timer:v1";
inline constexpr const char* kShardedKey = "beam:coder:sharded_key:v1";
inline constexpr const char* kRow = "beam:coder:row:v1";

inline constexpr const char* kFloat = "millrace:coder:float:v1";
inline constexpr const char* kDecimal = "millrace:coder:decimal:v1";
inline constexpr const char* kTimestamp = "millrace:coder:timestamp:v1";
inline constexpr const char* kPane = "millrace:coder:pane:v1";
inline constexpr const char* kTuple = "millrace:coder:tuple:v1";
inline constexpr const char* kVariant = "millrace:coder:variant:v1";
inline constexpr const char* kRowWithSchema = "millrace:coder:row_with_schema:v1";

}  // namespace millrace::coder_urn
