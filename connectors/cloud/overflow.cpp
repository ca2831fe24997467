#include <millrace/connectors/cloud/overflow.hpp>

#include <fcntl.h>

namespace millrace::cloud {

Overflow::Extent Overflow::store(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (!file_.writer) file_ = make_scratch_file();
  const Extent extent{file_.reader->info().size, bytes.size()};
  file_.writer->write(bytes);
  return extent;
}

void Overflow::load(Extent extent, std::string& out) {
  out.resize(out.size() + extent.size);
  if (file_.reader->read_at(extent.offset, std::span(out).last(extent.size)) < extent.size)
    throw IoError("a temporary file has been cut short");
}

void Overflow::release(Extent extent) {
  // Where that is not possible, the room comes back when the file is closed.
  ::fallocate(file_.reader->descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(extent.offset),
              static_cast<off_t>(extent.size));
}

}  // namespace millrace::cloud
