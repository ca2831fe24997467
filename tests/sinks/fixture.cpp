#include "fixture.hpp"

#include <millrace/engine/runtime/sink.hpp>

namespace {

/// Holds its input back until the checkpoint that it has asked for is taken.
class Pacer final : public mr::Stage {
 public:
  explicit Pacer(const mr::StageContext& context) : context_(context) {}

  std::unique_ptr<mr::Operator> make_inlet(mr::NodeContext& context, size_t /*input*/) override {
    return std::make_unique<Inlet>(context);
  }
  void run(mr::Step& step) override {
    is_waiting_ = !step.is_checkpoint();
    if (is_waiting_) context_.on_lane(0).request_checkpoint();
  }
  mr::Agenda agenda() const override { return {.full = is_waiting_}; }
  void save(mr::Step& /*step*/, mr::SavedState& /*state*/) override {}

 private:
  struct Inlet final : mr::Operator {
    explicit Inlet(mr::NodeContext& context) : Operator(context) {}
    void process(const mr::Batch& /*batch*/) override {}
  };

  mr::StageContext context_;
  bool is_waiting_ = false;
};

struct Pace {
  static mr::PDone expand(const mr::PCollection<std::string>& lines) {
    return mr::define_sink(lines, "pacer",
                           [](const mr::StageContext& context) { return std::make_unique<Pacer>(context); });
  }
};

}  // namespace

Stream one_by_one(const Lines& lines) {
  Stream stream;
  for (const std::string& line : lines) stream.add_element(line, second(0));
  return stream;
}

void checkpoint_each_event(const mr::PCollection<std::string>& lines) { lines | Pace(); }

mr::PCollection<std::string> crash_at(const mr::PCollection<std::string>& lines, const std::string& fatal) {
  return lines | mr::Filter([fatal](std::string_view line) {
           return line != fatal ? true : throw std::runtime_error("crash");
         });
}

Lines lines_of(const Files& files) {
  if (files.empty()) return {};
  const auto copies = std::make_shared<support::MemoryFiles>();
  for (const auto& [name, bytes] : files) copies->overwrite("copies/of " + name, bytes);
  mr::Pipeline p({.threads = 1});
  const auto lines = support::collect(p | mr::TextIO::read("copies/*").with_file_system(copies));
  support::run(p);
  return lines.sorted();
}

Lines contents_of(const Files& files) {
  Lines contents;
  for (const auto& [name, bytes] : files) contents.push_back(bytes);
  return contents;
}

mr::PipelineOptions Disk::options(int stop_after_steps) const {
  mr::PipelineOptions chosen{.threads = 1,
                             .checkpoint_dir = "job",
                             .checkpoint_interval = std::chrono::hours(1),
                             .on_bad_record = mr::OnBadRecord::fail,
                             .log_level = mr::LogLevel::off,
                             .file_system = files};
  if (stop_after_steps > 0) chosen.experiments = {"stop_after_steps=" + std::to_string(stop_after_steps)};
  return chosen;
}

Files Disk::take_committed() const {
  Files taken = committed();
  for (const auto& [name, bytes] : taken) files->remove("out/" + name);
  files->sync_directory("out/");
  return taken;
}

Files Disk::in_output(bool hidden) const {
  Files found;
  for (const auto& [path, bytes] : files->contents()) {
    if (path.starts_with("out/") && path.starts_with("out/.") == hidden) found.emplace(path.substr(4), bytes);
  }
  return found;
}
