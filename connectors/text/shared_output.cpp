#include <millrace/connectors/filesystems/staging_area.hpp>
#include <millrace/connectors/text/shared_output.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/transforms/group_by_key.hpp>

#include <fmt/core.h>

namespace millrace {
namespace {

int64_t nanos_since_1970() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

int64_t learn_submission_time(GraphBuilder& builder) {
  return std::stoll(builder.learn("when the job was submitted", [] { return std::to_string(nanos_since_1970()); }));
}

struct MakeNotes {
  const Implementation& how;

  PCollection<Note> expand(const AnyCollection& input) const {
    return PCollection<Note>(input.then(element_type<Note>(), how));
  }
};

struct FinishWrite {
  const std::string& payload;
  const Implementation& how;

  void expand(const AnyCollection& input) const {
    input.builder().define({.payload = payload, .inputs = {input.id()}, .implementation = how});
  }
};

}  // namespace

SharedOutput::SharedOutput(WritePlan plan, GraphBuilder& builder)
    : plan_(std::move(plan)),
      names_(plan_.prefix, plan_.options, plan_.is_bounded),
      submitted_(learn_submission_time(builder)),
      staged_(staged_prefix(names_.identity()) + "workers-") {
  compress_member(names_.compression(), plan_.format.header, opening_);
}

std::string SharedOutput::stage(FunctionRef<void(OutputFile&)> fill) const {
  const std::string path =
      fmt::format("{}{:016x}-{:016x}-{}.tmp", staged_, submitted_, nanos_since_1970(), random_name(8));
  files().create_directory(names_.directory());
  StagedFile guard(files(), path, path);
  const std::unique_ptr<OutputFile> file = files().append(path);
  fill(*file);
  file->sync();
  guard.keep();
  return guard.path();
}

bool SharedOutput::may_have_written(const std::string& path, uint64_t size) const {
  const std::optional<FileInfo> info = files().info(path);
  return info && info->size == size && info->modified >= submitted_;
}

void SharedOutput::remove_staged() const {
  const std::string own = fmt::format("{}{:016x}-", staged_, submitted_);
  for (const DirectoryEntry& entry :
       files().list_starting(names_.directory(), staged_.substr(names_.directory().size()))) {
    const std::string path = names_.directory() + entry.name;
    // An earlier job with windows may still be writing other windows than ours.
    const bool is_superseded = !plan_.options.is_windowed && path.starts_with(staged_) && path < own;
    if (is_superseded || path.starts_with(own)) files().remove(path);
  }
}

PCollection<Note> make_notes(const std::string& name, const AnyCollection& input, const Implementation& how) {
  return input | named(name, MakeNotes{how});
}

PCollection<NoteGroup> group_notes(const PCollection<Note>& notes) { return notes | GroupByKey(); }

void finish_write(const std::string& name, const AnyCollection& input, const SharedOutput& output,
                  const std::string& payload, Implementation how) {
  how.output_prefixes = output.names().prefixes();
  input | named(name, FinishWrite{payload, how});
}

}  // namespace millrace
