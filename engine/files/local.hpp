#pragma once

#include <millrace/engine/files/file_system.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace millrace {

/// The files of this machine.
std::shared_ptr<FileSystem> local_file_system();

/// The process's own streams. They stay open, and their flags, which other processes share, are left alone.
std::unique_ptr<InputFile> standard_input();
std::unique_ptr<OutputFile> standard_output();

/// Both ends of a file that has no name, in $TMPDIR or /tmp. It is gone when they are.
struct ScratchFile {
  std::unique_ptr<OutputFile> writer;
  std::unique_ptr<InputFile> reader;
};
ScratchFile make_scratch_file();

/// Throws the IoError "cannot ACTION PATH: CAUSE" for the current errno.
[[noreturn]] void throw_errno(std::string_view action, const std::string& path);

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace millrace
