#pragma once

#include <millrace/engine/runtime/element_buffer.hpp>

#include <memory>
#include <vector>

// What a stage tells a distributed runner about itself: see Implementation::sharing. state/keyed_stage.hpp and
// transforms/side_input_stage.hpp have further kinds.

namespace millrace {

class Source;

struct Sharing {
  enum class Kind : uint8_t {
    /// A derived class says more.
    derived,
    /// It keeps nothing once its output has caught up, so each bundle can have an instance of its own.
    any_share,
    /// It only spreads its input.
    reshuffle,
    /// One instance takes all input once that has ended, although it is endless.
    at_the_end,
    /// Once its finite side inputs are complete, it keeps nothing else. Each instance computes those for itself.
    with_copies,
  };

  explicit Sharing(Kind chosen = Kind::derived) : kind(chosen) {}
  virtual ~Sharing() = default;

  static std::shared_ptr<const Sharing> of(Kind kind) { return std::make_shared<Sharing>(kind); }

  Kind kind;
};

struct SourceSharing final : Sharing {
  std::shared_ptr<const Source> source;
  bool splits_are_finite = true;
};

/// A TestStream.
struct ScriptSharing final : Sharing {
  struct Event {
    std::shared_ptr<ElementBuffer> elements;
    /// As they are after the event.
    Timestamp watermark;
    Timestamp clock;
  };
  std::vector<Event> events;
};

}  // namespace millrace
