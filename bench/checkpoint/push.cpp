// push FOLDER COUNT: pushes about that many elements into a keyed sum in each way, and prints the millions a second.

#include <millrace/engine/embed/deliver.hpp>
#include <millrace/engine/embed/push_input.hpp>
#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/transforms/sum.hpp>
#include <millrace/engine/transforms/window_into.hpp>

#include <atomic>

namespace {

using Event = mr::KV<int64_t, int64_t>;
using Input = mr::PushInput<Event>;
constexpr int64_t kKeys = 1000;

/// `push` is given one element for each key at a time.
void time_pushes(const char* way, const std::string& folder, int64_t count,
                 const std::function<void(const Input&, std::span<const Event>)>& push) {
  std::vector<Event> events(kKeys);
  for (int64_t key = 0; key < kKeys; ++key) events[key] = {key, 1};
  const int64_t blocks = (count / kKeys) + 1;
  int64_t total = 0;

  const Input input;
  mr::Pipeline p({.checkpoint_dir = folder,
                  .checkpoint_interval = std::chrono::milliseconds(50),
                  .reset = true,
                  .log_level = mr::LogLevel::warn});
  p | input.timed_by([](const Event& /*event*/) { return mr::Timestamp(); }) |
      mr::WindowInto(mr::FixedWindows::of(std::chrono::hours(1))) | mr::Sum::per_key() |
      mr::Deliver([&](const Event& sum) { total += sum.value; });
  const auto start = std::chrono::steady_clock::now();
  const mr::PipelineResult job = p.run();
  for (int64_t block = 0; block < blocks; ++block) push(input, events);
  job.drain();
  job.wait_until_finish();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  if (total != blocks * kKeys) throw mr::Error("the sums do not add up to what was pushed");
  fmt::print("{}\t{}\n", way, static_cast<double>(total) / time.count());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw mr::Error("give a folder and a count");
  const int64_t count = std::stoll(argv[2]);
  time_pushes("One at a time", argv[1], count / 5, [](const Input& input, std::span<const Event> events) {
    for (const Event& event : events) input.push(event);
  });
  time_pushes("1,000 at a time", argv[1], count,
              [](const Input& input, std::span<const Event> events) { input.push(events); });
  std::atomic<int64_t> unacknowledged = 0;
  time_pushes("1,000 at a time, acknowledged by a checkpoint each 50 ms", argv[1], count,
              [&](const Input& input, std::span<const Event> events) {
                ++unacknowledged;
                // The first waits for room, and the second stands for both.
                input.push(events.first(events.size() - 1));
                input.push_async(events.back(), mr::Ack::durable,
                                 [&](const std::exception_ptr& error) { unacknowledged -= error ? 0 : 1; });
              });
  if (unacknowledged != 0) throw mr::Error("a push was not acknowledged");
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
