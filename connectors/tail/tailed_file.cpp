#include <millrace/connectors/tail/rotated_names.hpp>
#include <millrace/connectors/tail/tailed_file.hpp>
#include <millrace/engine/base/log.hpp>
#include <millrace/engine/base/metrics.hpp>

#include <algorithm>

namespace millrace::tail {
namespace {

/// How far back from the end of a range its last record is looked for.
constexpr size_t kWindow = 4096;

/// Null unless the file starts with all that `sample` stands for. It has then been read up to `offset`.
std::unique_ptr<Content> open_copy(FileSystem& files, const std::string& path, const Sample& sample, uint64_t offset) {
  try {
    const std::optional<FileInfo> info = files.info(path);
    if (!info || info->kind != FileInfo::Kind::regular) return nullptr;
    const std::shared_ptr<InputFile> file = files.open(path);
    if (sample_of(file, path, sample.head.size()).head != sample.head) return nullptr;
    if (sample_of(file, path, sample.end) != sample) return nullptr;
    auto content = std::make_unique<Content>(file, path);
    content->skip_to(offset);
    return content;
  } catch (const IoError&) {
    return nullptr;
  }
}

}  // namespace

void count(const char* counter, uint64_t amount) { Counter("tail", counter).inc(static_cast<int64_t>(amount)); }

void TailedFile::Claim::emit(Turn& turn) {
  if (unread_ && !load(turn.scratch())) {
    log::warn("{} was truncated, and no copy has its bytes {} to {}; they are lost", name_, chunk_.offset,
              unread_->end);
    count("lost_bytes", unread_->end - chunk_.offset);
    return;
  }
  if (chunk_.bytes.empty()) return;
  const auto lines_before = [&]() -> std::optional<uint64_t> {
    try {
      return lines_ ? std::optional(lines_->lines_before(chunk_.offset)) : std::nullopt;
    } catch (const IoError&) {
      return std::nullopt;
    }
  };
  emit_chunk(chunk_, {name_, *framing_, *decoder_, plan_->options, lines_before}, turn);
}

/// The file may be truncated between the claim and now, when later ranges have been emitted already.
bool TailedFile::Claim::load(Encoder& buffer) {
  const Sample& sample = *unread_;  // NOLINT(bugprone-unchecked-optional-access)
  const size_t size = sample.end - chunk_.offset;
  buffer.clear();
  const std::span<char> bytes(buffer.extend(size), size);
  chunk_.bytes = buffer.view();
  if (file_->read_at(chunk_.offset, bytes) == size && plain_sample_of(*file_, sample.end) == sample) return true;

  lines_.reset();
  FileSystem& files = *plan_->options.files;
  const std::string directory = directory_of(path_);
  // The second listing finds a copy that was compressed or renamed during the first.
  for (int listing = 0; listing < 2; ++listing) {
    for (const DirectoryEntry& entry : files.list(directory)) {
      const std::string path = directory + entry.name;
      const auto copy = path.starts_with(stem_of(path_)) ? open_copy(files, path, sample, chunk_.offset) : nullptr;
      if (!copy) continue;
      std::span<char> space = bytes;
      for (std::optional<size_t> got; !space.empty() && (got = copy->read(space));) space = space.subspan(*got);
      if (space.empty()) return true;
    }
  }
  return false;
}

TailedFile::TailedFile(const ReadPlan& plan, std::string name, Place its_place, Fingerprint fingerprint)
    : place(std::move(its_place)), plan_(plan), name_(std::move(name)), fingerprint_(std::move(fingerprint)) {}

TailedFile::TailedFile(const ReadPlan& plan, Decoder& in)
    : plan_(plan), name_(in.sized()), fingerprint_(in), position_(in.varint()), is_inside_record_(in.byte() != 0) {
  status = static_cast<Status>(in.byte());
  place.path = in.sized();
  for (uint64_t* number : {&place.info.device, &place.info.inode, &place.info.size}) *number = in.varint();
  place.info.modified = static_cast<int64_t>(in.varint());
  is_suspect = status == Status::reading;
  synced_ = fingerprint_.end();
}

void TailedFile::save(Encoder& out) const {
  out.sized(name_);
  fingerprint().save(out);
  out.varint(position_);
  out.byte(is_inside_record_ ? 1 : 0);
  out.byte(static_cast<uint8_t>(status));
  out.sized(place.path);
  for (const uint64_t number : {place.info.device, place.info.inode, place.info.size}) out.varint(number);
  out.varint(static_cast<uint64_t>(place.info.modified));
}

bool TailedFile::take_unsynced() {
  const uint64_t end = std::max(fingerprint_.end(), content_ != nullptr ? content_->sample().end : 0);
  return std::exchange(synced_, end) != end;
}

std::optional<TailedFile::Claim> TailedFile::read(Encoder& buffer) {
  if (!decoder_) {
    decoder_ = plan_.format.make_decoder(name_);
    framing_ = decoder_->framing();
  }
  std::optional<Chunk> chunk;
  try {
    if (!open()) return std::nullopt;
    if (auto range = claim_range()) return range;
    chunk = next_chunk(buffer);
  } catch (const IoError& error) {
    // Bad data will not get better, and other files are still to be read. A failing disk fails the job.
    if (content_ == nullptr || can_seek()) throw;
    log::warn("{}; the rest of the file is lost", error.what());
    count("lost_files");
    close();
    status = Status::ignored;
  }
  return chunk ? std::optional(claim(*chunk)) : std::nullopt;
}

/// Returns false, and becomes suspect, if the file at its place is not what it was.
bool TailedFile::open() {
  if (content_ != nullptr && !content_->has_changed()) return true;
  is_suspect = true;
  try {
    if (!file_) file_ = plan_.options.files->open(place.path);
    if (!file_->info().is_same_file(place.info)) file_.reset();
  } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): the scan finds out why.
  }
  if (!file_) return false;
  start_at(in_header_ ? 0 : position_);
  is_suspect = content_ == nullptr;
  return !is_suspect;
}

/// Leaves it without content if that does not have the fingerprint.
void TailedFile::start_at(uint64_t offset) {
  fingerprint_ = fingerprint();
  chunks_.reset();
  content_ = nullptr;
  auto content = std::make_unique<Content>(file_, place.path);
  if (content->is_compressed()) {
    const FileInfo now = file_->info();
    if (now.size != place.info.size || now.modified != place.info.modified) return;
  } else {
    content->skip_to(fingerprint_.end());
    if (Fingerprint(content->sample()) != fingerprint_) return;
    content->skip_to(0);
  }
  content->stop_at(limit_);
  content_ = content.get();
  bytes_ = std::move(content);

  if (!plan_.options.encoding.empty()) {
    bytes_ = convert(std::move(bytes_), from_encoding(plan_.options.encoding), place.path);
    std::string block(kWindow, '\0');
    for (uint64_t left = offset; left > 0;) {
      left -= bytes_->read(std::span(block).first(std::min<uint64_t>(kWindow, left))).value_or(left);
    }
  } else if (offset > 0) {
    content_->skip_to(offset);
  } else if ((offset = content_->skip_hole()) > position_) {
    log::info("{} begins with {} NUL bytes, which are skipped", place.path, offset);
    count("hole_bytes", offset - position_);
    position_ = offset;
  }
  chunks_ =
      std::make_unique<ChunkStream>(*bytes_, *framing_, plan_.options.limits, ChunkStream::Extent::all_records, offset);
  if (is_inside_record_ && offset == position_) chunks_->start_inside_record();
  if (!lines_ && can_seek() && framing_->look_behind()) {
    lines_ = std::make_shared<RangeReader>(*file_, name_, *framing_, plan_.options.limits, RangeReader::Range{});
  }
}

std::optional<Chunk> TailedFile::next_chunk(Encoder& buffer) {
  if (!in_header_ && (!chunks_ || chunks_->offset() < position_)) start_at(position_);
  is_suspect = content_ == nullptr;
  if (is_suspect) return std::nullopt;
  const FileInfo before = file_->info();
  std::optional<Chunk> chunk = chunks_->next(buffer);
  is_suspect = content_->has_changed();
  if (!is_suspect && !content_->is_compressed()) place.info = before;
  return chunk;
}

/// Claims a stretch of a backlog without reading it, so that lanes read side by side.
std::optional<TailedFile::Claim> TailedFile::claim_range() {
  const size_t size = std::min(plan_.options.limits.chunk_size, plan_.options.limits.max_record_size);
  if (in_header_ || is_inside_record_ || !lines_) return std::nullopt;
  // The size is the one last seen, which costs no call.
  if (std::min(limit_, place.info.size) < position_ + 2 * size) return std::nullopt;
  const std::optional<uint64_t> end = last_record_start(position_, position_ + size);
  if (!end) return std::nullopt;
  Sample sample = plain_sample_of(*file_, *end);
  if (content_->skip_to(*end) != *end || !content_->still_holds_sample()) {
    chunks_.reset();
    return std::nullopt;
  }
  chunks_.reset();
  Claim range = claim_as_is({.offset = std::exchange(position_, *end)});
  range.unread_ = std::move(sample);
  range.path_ = place.path;
  return range;
}

std::optional<uint64_t> TailedFile::last_record_start(uint64_t begin, uint64_t end) const {
  const size_t size = std::min<uint64_t>(kWindow, end - begin);
  Encoder window;
  window.truncate(file_->read_at(end - size, {window.extend(size), size}));
  Framing::Scan scan;
  const size_t found = framing_->find_last(window.view(), scan);
  return found > 0 ? std::optional(end - size + found) : std::nullopt;
}

TailedFile::Claim TailedFile::claim(Chunk chunk) {
  if (in_header_ && !chunk.is_piece) {
    std::string_view rest = chunk.bytes;
    in_header_ = !in_file(name_, [&] { return decoder_->take_header(rest); });
    chunk.drop_front(chunk.bytes.size() - rest.size(), *framing_);
  }
  // A file that is resumed is read from its start only for the header's sake.
  if (chunk.offset < position_ || chunks_->offset() <= position_) {
    if (!in_header_) chunks_.reset();
    return claim_as_is({});
  }
  position_ = chunks_->offset();
  is_inside_record_ = chunks_->is_inside_record();
  return claim_as_is(chunk);
}

TailedFile::Claim TailedFile::claim_as_is(const Chunk& chunk) const {
  Claim made;
  made.plan_ = &plan_;
  made.name_ = name_;
  made.decoder_ = decoder_;
  made.framing_ = framing_;
  made.file_ = file_;
  made.lines_ = lines_;
  made.chunk_ = chunk;
  return made;
}

size_t TailedFile::flushable(bool all) const {
  if (!chunks_) return 0;
  return all ? chunks_->held().size() : framing_->provisional_end(chunks_->held());
}

std::optional<TailedFile::Claim> TailedFile::flush(Encoder& buffer, bool all) {
  const size_t size = flushable(all);
  return size > 0 ? std::optional(claim(chunks_->flush(size, buffer))) : std::nullopt;
}

void TailedFile::skip_records() {
  Encoder buffer;
  limit_ = place.info.size;
  while (read(buffer)) {
    if (in_header_ || !lines_) continue;
    const uint64_t last = position_ < limit_ ? last_record_start(position_, limit_).value_or(0) : 0;
    if (last > position_ && content_->skip_to(last) == last) {
      position_ = last;
      is_inside_record_ = false;
      chunks_.reset();
    }
  }
  flush(buffer, false);
  limit_ = UINT64_MAX;
  if (content_ != nullptr) content_->stop_at(limit_);
}

void TailedFile::drain() {
  if (limit_ != UINT64_MAX) return;
  limit_ = file_ && is_detached ? file_->info().size : place.info.size;
  if (content_ != nullptr) content_->stop_at(limit_);
}

void TailedFile::retire() {
  if (decoder_) in_file(name_, [&] { decoder_->end_file(); });
  close();
  status = Status::retired;
}

void TailedFile::close() {
  fingerprint_ = fingerprint();
  chunks_.reset();
  content_ = nullptr;
  bytes_.reset();
  lines_.reset();
  file_.reset();
  is_detached = false;
  // A header that was begun is taken again from its start.
  if (in_header_) decoder_.reset();
}

void TailedFile::move_to(Place other, Fingerprint fingerprint) {
  close();
  place = std::move(other);
  fingerprint_ = std::move(fingerprint);
  synced_ = 0;
  limit_ = UINT64_MAX;
}

Fingerprint TailedFile::fingerprint() const {
  const bool has_grown = content_ != nullptr && content_->sample().end > fingerprint_.end();
  return has_grown ? Fingerprint(content_->sample()) : fingerprint_;
}

}  // namespace millrace::tail
