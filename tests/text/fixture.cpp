#include "fixture.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <thread>

Files files_in(const std::string& folder) {
  Files files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path().filename()] = support::read_file(entry.path());
  }
  return files;
}

std::string numbered_lines(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += std::to_string(i) + "\n";
  return text;
}

std::string read_through(const mr::TextIO::Read& read, const mr::PipelineOptions& options) {
  const support::TempDir dir;
  mr::Pipeline p(options);
  p | read | mr::TextIO::write(dir / "out").without_sharding();
  p.run().wait_until_finish();
  return support::read_file(dir / "out");
}

void await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("the condition never came");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

Redirect::Redirect(int stream, int replacement) : stream_(stream), saved_(dup(stream)) {
  std::fflush(stdout);
  dup2(replacement, stream);
}

Redirect::~Redirect() { dup2(saved_.get(), stream_); }
