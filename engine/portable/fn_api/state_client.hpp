#pragma once

#include <millrace/engine/portable/fn_api/streams.hpp>

#include <span>

namespace millrace::portable {

/// One bundle's requests for side inputs and state.
class StateClient {
 public:
  StateClient(StateStream& stream, std::string instruction) : stream_(stream), instruction_(std::move(instruction)) {}

  std::string read_side_input(const std::string& transform, size_t index, const std::string& window);
  /// As in Bundle.
  std::vector<std::string> read_state(const std::string& transform, std::span<const std::string_view> keys);
  void write_state(const std::string& transform, std::string_view key, std::string_view state, bool replaces);
  void await_writes();

 private:
  fn::StateRequest request_for_state(const std::string& transform, std::string_view key) const;
  /// The first page, and those that follow it.
  std::string read_pages(fn::StateRequest request, std::future<fn::StateResponse> first);

  StateStream& stream_;
  std::string instruction_;
  std::vector<std::future<fn::StateResponse>> writes_;
};

}  // namespace millrace::portable
