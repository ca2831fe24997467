#pragma once

#include <millrace/connectors/text/text_io.hpp>

#include "support/collect.hpp"
#include "support/files.hpp"

#include <doctest/doctest.h>

#include <functional>
#include <optional>

using Lines = std::vector<std::string>;

/// Waits for a condition, and fails the test if it does not come within a minute.
void await(const std::function<bool()>& condition);

/// The numbers from `first` up to `end`, as lines of a file and as records.
std::string text_of(int first, int end);
Lines lines_of(int first, int end);
std::string gzipped(std::string_view text);

/// A folder of logs, and a job that follows some of them and is stopped and started at will.
class Logs {
 public:
  std::string path(std::string_view name) const { return dir_ / name; }
  void write(const std::string& name, std::string_view text) const;
  void append(const std::string& name, std::string_view text) const;
  void rename(const std::string& from, const std::string& to) const;
  void remove(const std::string& name) const;
  void copy(const std::string& from, const std::string& to) const;
  /// As gzip does it.
  void compress(const std::string& name) const;
  /// The descriptors that this process has of files in the folder.
  size_t open_files() const;

  void follow(const std::string& pattern) { follow(mr::TextIO::read(path(pattern))); }
  void follow(const mr::TextIO::Read& read);
  /// Goes on from the checkpoint.
  void start();
  void stop();
  Lines drain();

  /// Waits for as many records, over all runs, and compares.
  void expect(const Lines& expected) const;
  void await_count(size_t count) const;
  Lines lines() const { return lines_.values(); }
  /// Of the last run.
  int64_t counter(std::string_view name) const { return job().metrics().counter(name); }
  const mr::PipelineResult& job() const { return job_.value(); }
  Lines warnings() const { return warnings_.values(); }

  mr::PipelineOptions options = with_checkpoints();
  /// Called on the job's threads for each record.
  std::function<void(std::string_view)> on_line = [](std::string_view /*line*/) {};

 private:
  static mr::PipelineOptions with_checkpoints();

  support::TempDir dir_;
  std::optional<mr::TextIO::Read> read_;
  support::Collected<std::string> lines_;
  support::Collected<std::string> warnings_;
  std::optional<mr::PipelineResult> job_;
};
