#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/join/answers.hpp>
#include <millrace/engine/sql/join/lookup.hpp>

#include <future>

namespace millrace::sql {

namespace {

constexpr size_t kRowsPerRound = size_t{32} << 10;
/// What a row counts as in the backlog, so that a step brings about one round.
constexpr size_t kRowWeight = 256;
/// With fewer rows than this, the driver's thread joins them alone.
constexpr size_t kFewRows = 2048;
constexpr std::chrono::milliseconds kLongestWaitAtStop(250);

struct LookupSpec {
  Lookup lookup;
  /// The results' columns. The first `kept` are those that an input record begins with; its keys may follow them.
  Attributes columns;
  size_t kept;
  size_t input_width;
  KeySpec key;
};
using LookupSpecPtr = std::shared_ptr<const LookupSpec>;

/// Joins batches with their answers, on one lane.
class Pairer {
 public:
  explicit Pairer(const LookupSpec& spec)
      : spec_(spec), width_(spec.columns.size()), nulls_(width_ - spec.kept, Cell::null()) {
    if (spec.lookup.condition) condition_.emplace(Exprs{spec.lookup.condition}, spec.columns, width_);
  }

  void join(const Batch& batch, const uint32_t* ids, const Answers& answers, NodeContext& context) {
    const Records records(batch, spec_.input_width);
    Outlet& out = context.output();
    out.begin(batch);
    // When the condition fails for some pair, the rows before this are tried one at a time.
    size_t suspects_end = 0;
    for (size_t row = 0; row < batch.size;) {
      const size_t end = row < suspects_end ? row + 1 : batch.size;
      matches_.clear();
      ends_.clear();
      for (size_t next = row; next < end && matches_.size() < out.batch_size(); ++next) {
        answers.for_each_row(ids[next], [&](const Cell* match) { matches_.push_back({records[next], match}); });
        ends_.push_back(matches_.size());
      }
      try {
        passed_ = test();
      } catch (...) {
        suspects_end = std::max(suspects_end, row + ends_.size());
        if (ends_.size() > 1) continue;
        context.recover(batch, row++);
        out.end_row();
        continue;
      }
      row = send(records, row, out);
    }
    out.flush();
  }

 private:
  struct Match {
    const Cell* left;
    const Cell* right;
  };

  void fill(const Match& match, Cell* record) const {
    std::copy_n(match.right, nulls_.size(), std::copy_n(match.left, spec_.kept, record));
  }

  Selection test() {
    const Selection all = Selection::all(matches_.size());
    if (!condition_ || all.size == 0) return all;
    pairs_.resize(all.size * width_);
    for (size_t i = 0; i < all.size; ++i) fill(matches_[i], &pairs_[i * width_]);
    condition_->begin(pairs_.data(), all.size);
    return condition_->select(0, all);
  }

  /// Returns the row after the last.
  size_t send(const Records& records, size_t row, Outlet& out) const {
    size_t next = 0;
    for (const size_t end : ends_) {
      const size_t first = next;
      for (; next < passed_.size && passed_[next] < end; ++next) fill(matches_[passed_[next]], add_record(out));
      if (next == first && spec_.lookup.is_outer) fill({records[row], nulls_.data()}, add_record(out));
      out.end_row();
      ++row;
    }
    return row;
  }

  const LookupSpec& spec_;
  size_t width_;
  std::vector<Cell> nulls_;
  std::optional<Evaluator> condition_;
  /// Of some consecutive rows, with the size at which each row's ended.
  std::vector<Match> matches_;
  std::vector<size_t> ends_;
  std::vector<Cell> pairs_;
  Selection passed_;
};

/// Works in *rounds*: it takes the rows that wait, has another thread ask for their new keys, and then joins them. So
/// the slower the table, the larger the questions. A checkpoint saves the rows that are not joined, and no answer.
class LookupStage final : public Stage {
 public:
  LookupStage(const StageContext& context, LookupSpecPtr spec)
      : context_(context), spec_(std::move(spec)), inbox_(context, kRowWeight), answers_(spec_->lookup) {
    for (size_t lane = 0; lane < context.lanes(); ++lane) pairers_.emplace_back(*spec_);
  }
  ~LookupStage() override { stop_asking(); }

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }

  void run(Step& step) override {
    inbox_.collect();
    if (step.is_last_checkpoint()) finish_round(step);
    while (!step.is_checkpoint() && !is_asking_ && !inbox_.empty()) {
      if (asker_.valid()) asker_.get();
      if (starts_.empty()) begin_round();
      if (asker_.valid()) return;
      join(step);
      if (step.is_over()) return;
    }
  }

  Timestamp hold() const override { return inbox_.hold(); }
  Agenda agenda() const override {
    return {.busy = !is_asking_ && !inbox_.empty(), .full = inbox_.elements() >= 2 * kRowsPerRound};
  }
  bool list_splits(std::vector<SplitStatus>& splits) const override {
    inbox_.list_splits(splits);
    return true;
  }

  void save(Step& /*step*/, SavedState& state) override { inbox_.save(0, state); }
  void restore(Step& /*step*/, const SavedState& state) override {
    inbox_.restore(state);
    inbox_.collect();
  }
  StateSignature signature() const override { return signature_of_saved_input(context_); }
  void abort() noexcept override { stop_asking(); }

 private:
  void begin_round() {
    answers_.expire();
    ids_.clear();
    for (size_t i = 0; i < inbox_.chunks() && ids_.size() < kRowsPerRound; ++i) {
      const Batch batch = inbox_[i].elements.batch();
      starts_.push_back(ids_.size());
      answers_.note(spec_->key, batch.values<Cell>(), batch.size, ids_);
    }
    if (!answers_.has_questions()) return;
    is_asking_ = true;
    asker_ = std::async(std::launch::async, [this, wake = context_.loop().make_waker([] {})] {
      const auto announce = [&] {
        is_asking_ = false;
        wake();
      };
      try {
        answers_.fetch();
      } catch (...) {
        announce();
        throw;
      }
      announce();
    });
  }

  /// So that runs which are stopped again and again still get on. A table that hangs does not hold up the stop.
  void finish_round(Step& step) {
    if (asker_.valid() && asker_.wait_for(kLongestWaitAtStop) != std::future_status::ready) return;
    if (asker_.valid()) asker_.get();
    while (!starts_.empty()) join(step);
  }

  /// Joins chunks of the round, from the first on, until the turn is over.
  void join(Step& step) {
    std::vector<Ticket> tickets(starts_.size());
    for (Ticket& ticket : tickets) ticket = step.take_ticket();
    std::atomic<size_t> taken = 0;
    step.on_lanes(ids_.size() - starts_.front() >= kFewRows, [&](NodeContext& context) {
      do {
        const size_t i = taken++;
        if (i >= starts_.size()) return;
        Step::run_task(context, tickets[i], inbox_[i].split, [&] {
          pairers_[context.lane().index].join(inbox_[i].elements.batch(), &ids_[starts_[i]], answers_, context);
        });
      } while (!step.is_over());
    });
    for (size_t done = std::min(taken.load(), starts_.size()); done > 0; --done) {
      inbox_.pop_front();
      starts_.pop_front();
    }
  }

  void stop_asking() {
    if (!asker_.valid()) return;
    answers_.cancel();
    asker_.wait();
  }

  const StageContext& context_;
  LookupSpecPtr spec_;
  OrderedInbox inbox_;
  std::deque<Pairer> pairers_;
  /// The round's keys, and where those of each chunk that is left begin.
  std::vector<uint32_t> ids_;
  std::deque<size_t> starts_;

  /// While this is set, `answers_` are the asker's.
  std::atomic<bool> is_asking_ = false;
  Answers answers_;
  std::future<void> asker_;
};

/// For runners, whose workers have a thread for each bundle, and so may wait.
class LookupOperator final : public Operator {
 public:
  LookupOperator(NodeContext& context, LookupSpecPtr spec)
      : Operator(context), spec_(std::move(spec)), answers_(spec_->lookup), pairer_(*spec_) {}

 private:
  void process(const Batch& batch) override {
    answers_.expire();
    ids_.clear();
    answers_.note(spec_->key, batch.values<Cell>(), batch.size, ids_);
    answers_.fetch();
    pairer_.join(batch, ids_.data(), answers_, context());
  }

  LookupSpecPtr spec_;
  Answers answers_;
  Pairer pairer_;
  std::vector<uint32_t> ids_;
};

}  // namespace

AnyCollection lower_lookup(const Rel& rel, const Flow& input) {
  const Lookup& lookup = *rel.as<Lookup>();
  Project with_keys = passing_on(input.columns);
  std::vector<size_t> keys;
  std::string payload = "lookup by";
  for (const ExprPtr& value : lookup.values) {
    payload += ' ' + to_string(*value);
    keys.push_back(value->is_column() ? position_of(input.columns, value->column.id) : with_keys.columns.size());
    if (value->is_column()) continue;
    with_keys.columns.push_back(Attribute::make(to_string(*value), value->type));
    with_keys.values.push_back(value);
  }
  const Flow keyed = calculate(input, nullptr, with_keys);
  const auto spec = std::make_shared<const LookupSpec>(LookupSpec{
      lookup, rel.columns, input.columns.size(), keyed.width(), KeySpec(keyed.cells(), keys, keyed.width())});

  Implementation implementation{.windows = WindowUse::ignores};
  if (input.records.builder().is_distributed) {
    implementation.make_operator = [spec](NodeContext& lane) { return std::make_unique<LookupOperator>(lane, spec); };
  } else {
    implementation.make_stage = [spec](const StageContext& stage) {
      return std::make_unique<LookupStage>(stage, spec);
    };
    implementation.passes_windows_on = true;
  }
  return step("Ask", {keyed.records}, [&] {
    return keyed.records.then(record_type(Flow::cells_of(rel.columns, false)), implementation, payload);
  });
}

}  // namespace millrace::sql
