#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/runtime/sharing.hpp>
#include <millrace/engine/testing/assertion_ledger.hpp>
#include <millrace/engine/testing/passert.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace millrace::detail {

namespace {

using Panes = AssertionScope::Panes;
using Rows = std::vector<uint32_t>;
/// Says what is wrong with the elements, if anything is.
using Check = std::function<std::optional<std::string>(const ElementType&, const Batch&)>;

constexpr size_t kMostListed = 20;
constexpr size_t kLongestShown = 400;

bool is_among(const PaneInfo& pane, Panes panes) {
  switch (panes) {
    case Panes::early:
      return pane.timing == PaneInfo::Timing::early;
    case Panes::on_time:
      return pane.timing == PaneInfo::Timing::on_time;
    case Panes::late:
      return pane.timing == PaneInfo::Timing::late;
    case Panes::final:
      return pane.is_last;
    case Panes::all:
      break;
  }
  return true;
}

const char* describe(Panes panes) {
  constexpr std::array kNames{"", "the early panes of ", "the on-time pane of ", "the late panes of ",
                              "the final pane of "};
  return kNames.at(static_cast<size_t>(panes));
}

std::string list_elements(std::string_view title, const ElementType& type, const Batch& batch, Selection rows) {
  if (rows.size == 0) return "";
  // Quotes show where a string begins and ends.
  const char* quote = type.coder() == Coder<std::string>::spec() ? "\"" : "";
  std::string text = fmt::format("\n  {} ({}):", title, rows.size);
  Encoder shown;
  for (size_t i = 0; i < std::min(rows.size, kMostListed); ++i) {
    shown.clear();
    type.print(batch, rows[i], shown);
    text += fmt::format("\n    {0}{1}{2}{0}", quote, shown.view().substr(0, kLongestShown),
                        shown.size() > kLongestShown ? "..." : "");
  }
  if (rows.size > kMostListed) text += fmt::format("\n    and {} more", rows.size - kMostListed);
  return text;
}

std::optional<std::string> compare(const ElementType& type, const Batch& expected, const Batch& actual,
                                   SlotEquality equal) {
  Encoder bytes;
  const auto encoding = [&](const Batch& batch, size_t row) {
    bytes.clear();
    type.encode(batch, row, bytes);
    return bytes.view();
  };
  std::multimap<std::string, uint32_t, std::less<>> wanted;
  for (uint32_t row = 0; row < expected.size; ++row) wanted.emplace(encoding(expected, row), row);
  Rows unexpected;
  for (uint32_t row = 0; row < actual.size; ++row) {
    if (const auto found = wanted.find(encoding(actual, row)); found != wanted.end()) {
      wanted.erase(found);
    } else {
      unexpected.push_back(row);
    }
  }
  Rows missing;
  for (const auto& [encoded, row] : wanted) missing.push_back(row);
  std::sort(missing.begin(), missing.end());

  const auto slot = [&](const Batch& batch, size_t row) {
    return static_cast<const char*>(batch.slots) + (row * type.slot_size());
  };
  // Each search is linear, so it gives up once there is enough to report.
  size_t unmatched = 0;
  std::erase_if(unexpected, [&](uint32_t row) {
    if (equal == nullptr || unmatched == kMostListed) return false;
    const auto found = std::find_if(missing.begin(), missing.end(),
                                    [&](uint32_t other) { return equal(slot(actual, row), slot(expected, other)); });
    const bool matched = found != missing.end();
    if (matched) missing.erase(found);
    unmatched += matched ? 0 : 1;
    return matched;
  });

  if (missing.empty() && unexpected.empty()) return std::nullopt;
  return fmt::format("expected {} element{}, found {}", expected.size, expected.size == 1 ? "" : "s", actual.size) +
         list_elements("missing", type, expected, Selection::of(missing)) +
         list_elements("unexpected", type, actual, Selection::of(unexpected));
}

struct Claim {
  std::string place;
  std::optional<Window> window;
  Panes panes = Panes::all;
  Check check;
  std::function<void()> note_passed;
};

class AssertionStage final : public Stage {
 public:
  AssertionStage(const StageContext& context, Claim claim)
      : context_(context), type_(context.input_type()), claim_(std::move(claim)), inbox_(context), elements_(type_) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }

  void run(Step& step) override {
    for (inbox_.collect(); !inbox_.empty(); inbox_.pop_front()) take(inbox_[0].elements.batch());
    if (step.watermark() < Timestamp::max()) return;
    if (const auto fault = claim_.check(type_, elements_.batch())) {
      const std::string scope =
          claim_.window ? fmt::format("in {}{}: ", describe(claim_.panes), to_string(*claim_.window)) : "";
      throw AssertionError(claim_.place + ": " + scope + *fault + hint());
    }
    claim_.note_passed();
  }

  /// The elements, then what hint() needs.
  void save(Step& /*step*/, SavedState& state) override {
    encode_elements(type_, elements_.batch(), state.bytes);
    Coder<bool>::encode(window_was_seen_, state.bytes);
    for (const Window& window : windows_) Coder<Window>::encode(window, state.bytes);
  }
  void restore(Step& step, const SavedState& state) override {
    Decoder in(state.bytes.view());
    decode_elements(type_, in, [&](const Batch& batch) { elements_.append(batch); });
    Coder<bool>::decode(in, window_was_seen_);
    for (Window window; in.remaining() > 0; windows_.insert(window)) Coder<Window>::decode(in, window);
    // One that had seen all its input gets no further turn.
    run(step);
  }
  StateSignature signature() const override { return context_.input_signature(); }

 private:
  void take(const Batch& batch) {
    Rows rows;
    for (uint32_t row = 0; row < batch.size; ++row) {
      if (!claim_.window || (batch.windows[row] == *claim_.window && is_among(batch.panes[row], claim_.panes))) {
        rows.push_back(row);
      }
      if (claim_.window && windows_.size() < kMostListed) windows_.insert(batch.windows[row]);
      window_was_seen_ |= batch.windows[row] == claim_.window;
    }
    elements_.append(batch, Selection::of(rows));
  }

  std::string hint() const {
    if (window_was_seen_ || windows_.empty()) return "";
    std::string text = "\n  no element is in that window; some are in:";
    for (const Window& window : windows_) text += "\n    " + to_string(window);
    return text;
  }

  const StageContext& context_;
  const ElementType& type_;
  Claim claim_;
  OrderedInbox inbox_;
  ElementBuffer elements_;
  std::set<Window> windows_;
  bool window_was_seen_ = false;
};

struct Verify {
  Claim claim;

  static const char* name() { return "PAssert"; }
  PDone expand(const AnyCollection& input) const {
    const auto make = [held = claim](const StageContext& context) {
      return std::make_unique<AssertionStage>(context, held);
    };
    input.builder().define({.payload = "sink assertion",
                            .inputs = {input.id()},
                            .implementation = {.make_stage = make, .sharing = Sharing::of(Sharing::Kind::at_the_end)}});
    return {};
  }
};

void add_assertion(const AssertionScope& scope, Check check) {
  const std::string place = fmt::format("{}:{}", scope.place.file_name(), scope.place.line());
  AssertionLedger* ledger = scope.input.builder().assertions;
  if (ledger == nullptr) throw GraphError(place + ": PAssert needs a TestPipeline, which makes sure that it runs");
  scope.input | Verify{{place, scope.window, scope.panes, std::move(check),
                        ledger->add(place, scope.input.builder().is_distributed)}};
}

}  // namespace

void assert_elements(const AssertionScope& scope, std::shared_ptr<const ElementBuffer> expected, SlotEquality equal) {
  add_assertion(scope, [expected = std::move(expected), equal](const ElementType& type, const Batch& actual) {
    return compare(type, expected->batch(), actual, equal);
  });
}

void assert_predicate(const AssertionScope& scope, std::function<bool(const Batch&)> predicate) {
  add_assertion(scope, [predicate = std::move(predicate)](const ElementType& type, const Batch& actual) {
    std::string fault = "the check returned false";
    try {
      if (predicate(actual)) return std::optional<std::string>();
    } catch (const std::exception& error) {
      fault = error.what();
    }
    return std::optional(fault + (actual.size == 0 ? "\n  there are no elements" : "") +
                         list_elements("elements", type, actual, Selection::all(actual.size)));
  });
}

}  // namespace millrace::detail
