#pragma once

#include <millrace/engine/transforms/claims.hpp>
#include <millrace/engine/transforms/offset_range.hpp>
#include <millrace/engine/transforms/output.hpp>
#include <millrace/engine/transforms/read.hpp>

#include <atomic>

namespace millrace {

namespace detail {

/// The part of a restriction's life that does not depend on its type.
class RestrictionSplit : public Split {
 public:
  explicit RestrictionSplit(Timestamp start) : watermark_(start) {}

  Timestamp watermark() const override { return watermark_.current(); }
  void restore_progress(Decoder& in);

 protected:
  void save_progress(Encoder& out) const;
  /// True, having told the turn, while a continuation's delay is running.
  bool must_wait(Turn& turn);
  void delay(Duration wait);
  /// After a call that claimed nothing and is to be resumed: throws if it has output anything, as it would again.
  static void check_no_output(Outlet& outlet, uint64_t sent_before);
  static void report_name(std::string name, std::vector<InputStatus>& inputs);

  /// How many of the `left` positions of an OffsetRange a lane should take for itself: 0 before any has been timed.
  uint64_t next_share(uint64_t left, size_t lanes) const;
  void time_share(uint64_t positions, const CallTimer& timer);

  WatermarkEstimator watermark_;
  /// Whether an earlier call has made claims.
  bool begun_ = false;
  /// Nothing is left. A drain saves such a split too.
  bool finished_ = false;

 private:
  std::optional<SteadyTime> resume_at_;
  std::atomic<uint64_t> share_ = 0;
};

template <class P, class... Others>
auto output_among() {
  if constexpr (requires { typename P::value_type; }) {
    return std::type_identity<typename P::value_type>();
  } else {
    return output_among<Others...>();
  }
}

/// What the type of process() says.
template <class Process>
struct SplittableProcess;
template <class R, class Fn, class In, class TheTracker, class... P>
struct SplittableProcess<R (Fn::*)(In, Claims<TheTracker>&, P...) const> {
  using Tracker = TheTracker;
  using Input = In;
  using Extras = ParameterList<std::remove_cvref_t<P>...>;
  using Out = typename decltype(output_among<std::remove_cvref_t<P>...>())::type;

  template <class Q>
  static constexpr size_t count = (size_t{0} + ... + size_t{std::is_same_v<std::remove_cvref_t<P>, Q>});
  static constexpr bool continues = std::is_same_v<R, ProcessContinuation>;
  static constexpr bool takes_estimator = count<WatermarkEstimator> > 0;

  static_assert(continues || std::is_void_v<R>, "process() returns nothing or a ProcessContinuation");
  static_assert(count<Output<Out>> + count<TimedOutput<Out>> == 1 &&
                    count<Timestamp> + count<WatermarkEstimator> + 1 == sizeof...(P),
                "after the Claims, process() takes one output, and may take a Timestamp and a WatermarkEstimator&");
  static_assert(!(std::is_same_v<P, WatermarkEstimator> || ...), "take the WatermarkEstimator by reference");
};

template <class Fn>
struct SplittableTraits : SplittableProcess<decltype(&Fn::process)> {
  using Process = SplittableProcess<decltype(&Fn::process)>;

  static constexpr bool bounded = [] {
    if constexpr (requires { Fn::kBounded; }) return Fn::kBounded;
    return !Process::continues;
  }();
  static constexpr WatermarkEstimator::Kind estimator = [] {
    if constexpr (requires { Fn::kWatermark; }) return Fn::kWatermark;
    return WatermarkEstimator::Kind::manual;
  }();
  static constexpr bool estimates = Process::takes_estimator || estimator != WatermarkEstimator::Kind::manual;
  /// Whether lanes may work on consecutive parts of one restriction at once.
  static constexpr bool shared =
      bounded && !Process::continues && !estimates && std::is_same_v<typename Process::Tracker, OffsetRangeTracker>;
};

/// Its process() is const, and takes a T and then the Claims.
template <class Fn, class T>
concept SplittableDoFnOf = requires(const Fn& fn, const T& element) {
  { fn.initial_restriction(element) } -> Codable;
  typename SplittableProcess<decltype(&Fn::process)>::Input;
} && std::is_convertible_v<const T&, typename SplittableProcess<decltype(&Fn::process)>::Input>;

template <class T, class Fn>
class TypedRestrictionSplit final : public RestrictionSplit {
  using Traits = SplittableTraits<Fn>;
  using Tracker = typename Traits::Tracker;

 public:
  using Restriction = typename Claims<Tracker>::Restriction;

  TypedRestrictionSplit(const Fn& fn, T element, Restriction restriction, Timestamp timestamp)
      : RestrictionSplit(timestamp), fn_(fn), element_(std::move(element)), rest_(std::move(restriction)) {}

  ReadResult read(Turn& turn) override {
    if (finished_ || (std::exchange(truncates_, false) && !truncate(turn))) return ReadResult::done;
    if (must_wait(turn)) return ReadResult::waiting;
    if constexpr (Traits::shared) {
      if (begun_ && rest_.size() == 0) return ReadResult::done;
      if (const uint64_t share = next_share(rest_.size(), turn.lanes())) return read_share(turn, share);
    }
    Claims<Tracker> claims(rest_, true);
    const ProcessContinuation next = call(turn, claims, begun_);
    finished_ = !claims.residual_;
    if (!claims.residual_) return ReadResult::done;
    if constexpr (Traits::shared) time_share(claims.restriction().size(), claims.timer_);
    begun_ |= claims.timer_.claims() > 0;
    rest_ = std::move(*claims.residual_);
    if (next.delay) delay(*next.delay);
    return must_wait(turn) ? ReadResult::waiting : ReadResult::more;
  }

  bool drain() override {
    if constexpr (requires { &Fn::truncate; }) {
      return truncates_ = true;
    } else if constexpr (!Traits::bounded && requires { &Tracker::is_bounded; }) {
      return Tracker(rest_).is_bounded();
    } else {
      return Traits::bounded;
    }
  }

  void report_status([[maybe_unused]] std::vector<InputStatus>& inputs) const override {
    if constexpr (requires { &Fn::input_name; }) report_name(std::string(fn_.input_name(element_)), inputs);
  }

  double remaining() const override {
    if constexpr (Traits::bounded && std::is_same_v<Restriction, OffsetRange>) return static_cast<double>(rest_.size());
    return 1;
  }

  std::unique_ptr<Split> split_off(double fraction) override {
    if (finished_ || !Traits::bounded) return nullptr;
    Tracker tracker(rest_);
    std::optional<Restriction> given = tracker.try_split(fraction);
    if (!given) return nullptr;
    rest_ = tracker.restriction();
    return std::unique_ptr<Split>(new TypedRestrictionSplit(fn_, element_, std::move(*given), watermark_.current()));
  }

  bool save(Encoder& out) const override {
    Coder<T>::encode(element_, out);
    Coder<Restriction>::encode(rest_, out);
    save_progress(out);
    return true;
  }

 private:
  /// False if a drain reads no more. With checkpoints it does not, since the next run goes on with all that is left.
  bool truncate([[maybe_unused]] const Turn& turn) {
    if constexpr (requires { &Fn::truncate; }) {
      if (turn.is_checkpointed()) return false;
      const std::optional<Restriction> kept = fn_.truncate(element_, std::as_const(rest_));
      if (!kept) return false;
      rest_ = *kept;
    }
    return true;
  }

  /// A share is not interrupted: what it left would come after the shares that follow it.
  ReadResult read_share(Turn& turn, uint64_t positions) {
    std::optional<Restriction> share = rest_.take_front(positions);
    turn.pass();
    while (share) {
      Claims<Tracker> claims(*share, false);
      call(turn, claims, true);
      share = claims.residual_;
      if (!share) time_share(claims.restriction().size(), claims.timer_);
    }
    return ReadResult::more;
  }

  /// Calls process(), and leaves what remains to be done in the claims.
  ProcessContinuation call(Turn& turn, Claims<Tracker>& claims, bool begun) {
    const Slot<T>& slot = element_;
    const Batch element = turn.batch_of(&slot, 1);
    ProcessContinuation next;
    Timestamp latest = Timestamp::min();
    const uint64_t sent_before = turn.output().sent();
    try {
      next = invoke(claims, turn.output(), element.timestamps[0], latest, typename Traits::Extras());
    } catch (...) {
      // The fault is that of the position in hand or, before the first claim, of the whole restriction.
      turn.context().admit({.size = claims.timer_.claims()});
      turn.context().recover(element, 0, claims.holds_position_ || (!begun && claims.timer_.claims() == 0));
      if (claims.holds_position_) claims.checkpoint();
      return next;
    }
    turn.context().admit({.size = claims.timer_.claims()});
    if (next.delay && claims.timer_.claims() == 0) check_no_output(turn.output(), sent_before);
    if (next.delay) claims.checkpoint();
    claims.tracker_.check_done();
    if (Traits::estimator == WatermarkEstimator::Kind::wall_time) watermark_.advance_to(turn.context().now());
    if (Traits::estimator == WatermarkEstimator::Kind::output_timestamps) watermark_.advance_to(latest);
    return next;
  }

  template <class... P>
  ProcessContinuation invoke(Claims<Tracker>& claims, Outlet& outlet, Timestamp timestamp, Timestamp& latest,
                             ParameterList<P...> /*extras*/) {
    using Out = typename Traits::Out;
    Output<Out> plain(outlet);
    TimedOutput<Out> timed(outlet, timestamp, &latest);
    const auto offered = std::tie(plain, timed, timestamp, watermark_);
    if constexpr (Traits::continues) {
      return fn_.process(element_, claims, std::get<P&>(offered)...);
    } else {
      fn_.process(element_, claims, std::get<P&>(offered)...);
      return ProcessContinuation::stop();
    }
  }

  const Fn& fn_;
  const T element_;
  Restriction rest_;
  bool truncates_ = false;
};

template <class T, class Fn>
class RestrictionSource final : public Source {
  using TypedSplit = TypedRestrictionSplit<T, Fn>;
  using Restriction = typename TypedSplit::Restriction;

 public:
  explicit RestrictionSource(Fn fn) : fn_(std::move(fn)) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& input, size_t row) const override {
    const T element(input.values<T>()[row]);
    const Restriction whole = fn_.initial_restriction(element);
    std::vector<std::unique_ptr<Split>> splits;
    const auto add = [&](const Restriction& part) {
      splits.push_back(std::unique_ptr<Split>(new TypedSplit(fn_, element, part, input.timestamps[row])));
    };
    if constexpr (requires { &Fn::split; }) {
      for (const Restriction& part : fn_.split(element, whole)) add(part);
    } else {
      add(whole);
    }
    return splits;
  }

  std::unique_ptr<Split> restore(Decoder& in) const override {
    T element{};
    Restriction rest{};
    Coder<T>::decode(in, element);
    Coder<Restriction>::decode(in, rest);
    auto split = std::make_unique<TypedSplit>(fn_, std::move(element), std::move(rest), Timestamp::min());
    split->restore_progress(in);
    return split;
  }

 private:
  Fn fn_;
};

}  // namespace detail

/// Runs a splittable DoFn: a struct whose work on one element can be cut into parts, interrupted and resumed. Threads
/// share it and call it as const. docs/sources.md has the details.
///
///   Restriction initial_restriction(const T&) const;
///   void process(const T&, Claims<Tracker>&, Output<Out>&) const;      // Or returns a ProcessContinuation.
///   std::vector<Restriction> split(const T&, const Restriction&) const;                   // The rest is optional.
///   std::optional<Restriction> truncate(const T&, const Restriction&) const;
///   std::string input_name(const T&) const;
///   static constexpr bool kBounded;
///   static constexpr WatermarkEstimator::Kind kWatermark;
template <class Fn>
class SplittableParDo {
  static_assert(
      !requires { &Fn::setup; } && !requires { &Fn::teardown; } && !requires { &Fn::start_bundle; } &&
          !requires { &Fn::finish_bundle; },
      "a splittable DoFn has no lifecycle functions: open what process() needs in process()");

 public:
  explicit SplittableParDo(Fn fn) : fn_(std::move(fn)) {}
  static std::string name() { return short_type_name(typeid(Fn)); }

  template <class T>
    requires detail::SplittableDoFnOf<Fn, T>
  auto expand(const PCollection<T>& input) const {
    using Traits = detail::SplittableTraits<Fn>;
    const SourceKind endless = Traits::estimates ? SourceKind::endless : SourceKind::endless_without_event_time;
    return Read<typename Traits::Out>({.source = std::make_shared<detail::RestrictionSource<T, Fn>>(fn_),
                                       .kind = Traits::bounded ? SourceKind::finite : endless})
        .expand(input);
  }

 private:
  Fn fn_;
};

}  // namespace millrace
