#pragma once

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <functional>
#include <map>

using doctest::Contains;
using Lines = std::vector<std::string>;
using Files = std::map<std::string, std::string>;
using Stream = mr::TestStream<std::string>;

inline mr::Timestamp second(int64_t count) { return mr::Timestamp::from_millis(count * 1000); }

/// An event for each line.
Stream one_by_one(const Lines& lines);

/// Makes the job take a checkpoint after each event of the stream that feeds `lines`.
void checkpoint_each_event(const mr::PCollection<std::string>& lines);

/// Fails the job, as a crash would, when it comes to the line `fatal`.
mr::PCollection<std::string> crash_at(const mr::PCollection<std::string>& lines, const std::string& fatal);

/// The lines of all the files, which may be compressed, sorted.
Lines lines_of(const Files& files);
Lines contents_of(const Files& files);

/// A disk in memory with job directories and the folder out/.
struct Disk {
  std::shared_ptr<support::MemoryFiles> files = std::make_shared<support::MemoryFiles>();

  mr::PipelineOptions options(int stop_after_steps = 0) const;
  mr::TextIO::Write write() const { return mr::TextIO::write("out/o").with_file_system(files); }
  /// By their names in out/.
  Files committed() const { return in_output(false); }
  Files staged() const { return in_output(true); }
  /// Removes the committed files, as a program that consumes them does.
  Files take_committed() const;

 private:
  Files in_output(bool hidden) const;
};
