#include <millrace/engine/coders/bytes.hpp>
#include <millrace/engine/portable/fn_api/names.hpp>
#include <millrace/engine/portable/fn_api/state_client.hpp>

namespace millrace::portable {

namespace {

fn::StateResponse await(std::future<fn::StateResponse>& future) {
  fn::StateResponse response = future.get();
  if (!response.error().empty()) throw Error("the runner cannot serve state or a side input: " + response.error());
  return response;
}

std::string sized(std::string_view bytes) {
  Encoder out;
  out.sized(bytes);
  return std::string(out.view());
}

}  // namespace

std::string StateClient::read_pages(fn::StateRequest request, std::future<fn::StateResponse> first) {
  std::string all;
  for (std::future<fn::StateResponse> page = std::move(first);; page = stream_.send(request)) {
    const fn::StateResponse response = await(page);
    all += response.get().data();
    if (response.get().continuation_token().empty()) return all;
    request.mutable_get()->set_continuation_token(response.get().continuation_token());
  }
}

std::string StateClient::read_side_input(const std::string& transform, size_t index, const std::string& window) {
  fn::StateRequest request;
  request.set_instruction_id(instruction_);
  auto& side = *request.mutable_state_key()->mutable_iterable_side_input();
  side.set_transform_id(transform);
  side.set_side_input_id(side_input_name(index));
  side.set_window(window);
  request.mutable_get();
  return read_pages(request, stream_.send(request));
}

fn::StateRequest StateClient::request_for_state(const std::string& transform, std::string_view key) const {
  fn::StateRequest request;
  request.set_instruction_id(instruction_);
  auto& bag = *request.mutable_state_key()->mutable_bag_user_state();
  bag.set_transform_id(transform);
  bag.set_user_state_id(kStateId);
  bag.set_key(sized(key));
  return request;
}

std::vector<std::string> StateClient::read_state(const std::string& transform, std::span<const std::string_view> keys) {
  await_writes();
  std::vector<std::pair<fn::StateRequest, std::future<fn::StateResponse>>> asked;
  for (const std::string_view key : keys) {
    fn::StateRequest request = request_for_state(transform, key);
    request.mutable_get();
    asked.emplace_back(request, stream_.send(request));
  }
  std::vector<std::string> states;
  for (auto& [request, response] : asked) {
    const std::string bag = read_pages(std::move(request), std::move(response));
    states.emplace_back(bag.empty() ? std::string_view() : Decoder(bag).sized());
  }
  return states;
}

void StateClient::write_state(const std::string& transform, std::string_view key, std::string_view state,
                              bool replaces) {
  fn::StateRequest request = request_for_state(transform, key);
  if (replaces) {
    request.mutable_clear();
    writes_.push_back(stream_.send(request));
  }
  if (state.empty()) return;
  request.mutable_append()->set_data(sized(state));
  writes_.push_back(stream_.send(std::move(request)));
}

void StateClient::await_writes() {
  for (std::future<fn::StateResponse>& write : std::exchange(writes_, {})) await(write);
}

}  // namespace millrace::portable
