#pragma once

#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/runtime/sharing.hpp>
#include <millrace/engine/runtime/split.hpp>

#include <deque>
#include <random>

// Does to a graph on the embedded engine what a distributed runner does to it.

namespace support {

/// Its transforms expand as they do for a distributed runner.
class DistributedPipeline : public mr::Pipeline {
 public:
  explicit DistributedPipeline(mr::PipelineOptions options = {.threads = 2}) : Pipeline(std::move(options)) {
    begin().builder().is_distributed = true;
  }

  struct Cuts {
    size_t workers = 2;
    /// With a seed, splits that need no start() are also cut and restored between reads. The job must have one thread.
    std::optional<uint32_t> seed;
    size_t parts = 0;
    size_t split_off = 0;
  };

  /// Divides each source's splits, and lets the parts travel as bytes. `cuts` counts them, and outlives the job.
  void divide_sources(Cuts& cuts) {
    for (const mr::TransformNode& node : graph().transforms) {
      const auto* sharing =
          node.implementation ? dynamic_cast<const mr::SourceSharing*>(node.implementation->sharing.get()) : nullptr;
      if (sharing == nullptr) continue;
      begin().builder().transform(node.id).implementation = std::make_shared<mr::Implementation>(
          mr::read_splits(std::make_shared<Divided>(sharing->source, cuts), sharing->splits_are_finite));
    }
  }

  /// Gives the input of the transform whose name ends so to a second attempt, whose output is lost.
  void attempt_twice(std::string_view ending) {
    mr::GraphBuilder& builder = begin().builder();
    for (mr::TransformNode node : std::vector(graph().transforms)) {
      if (!node.name.ends_with(ending)) continue;
      mr::GraphBuilder::Scope scope(builder, "Again", false);
      for (mr::CollectionId& output : node.outputs) output = builder.add_collection(builder.collection(output));
      builder.define({.inputs = node.inputs, .outputs = node.outputs, .implementation = *node.implementation});
      scope.finish({}, {});
    }
  }

 private:
  using SplitPtr = std::unique_ptr<mr::Split>;

  static SplitPtr travel(const mr::Source& source, const mr::Split& split) {
    mr::Encoder bytes;
    if (!split.save(bytes)) throw mr::Error("the split cannot travel");
    mr::Decoder in(bytes.view());
    return source.restore(in);
  }

  class Restless final : public mr::Split {
   public:
    Restless(const mr::Source& source, SplitPtr first, Cuts& cuts)
        : source_(source), cuts_(cuts), random_(cuts.seed.value_or(0) + cuts.parts) {
      left_.push_back(std::move(first));
    }

    mr::ReadResult read(mr::Turn& turn) override {
      if (left_.empty()) return mr::ReadResult::done;
      mr::Split& split = *left_.front();
      if (random_() % 8 == 0) {
        if (const SplitPtr rest = split.split_off(static_cast<double>(random_() % 11) / 10)) {
          left_.push_back(travel(source_, *rest));
          ++cuts_.split_off;
        }
      }
      if (split.read(turn) == mr::ReadResult::done) {
        left_.pop_front();
      } else if (random_() % 64 == 0) {
        left_.front() = travel(source_, split);
      }
      return mr::ReadResult::more;
    }

   private:
    const mr::Source& source_;
    Cuts& cuts_;
    std::mt19937 random_;
    std::deque<SplitPtr> left_;
  };

  class Divided final : public mr::Source {
   public:
    Divided(std::shared_ptr<const mr::Source> source, Cuts& cuts) : source_(std::move(source)), cuts_(cuts) {}

    std::vector<SplitPtr> make_splits(const mr::Batch& input, size_t row) const override {
      std::vector<SplitPtr> all;
      for (SplitPtr& split : source_->make_splits(input, row)) {
        std::vector<SplitPtr> parts = split->divide(cuts_.workers);
        if (parts.empty()) parts.push_back(std::move(split));
        for (const SplitPtr& part : parts) {
          SplitPtr moved = travel(*source_, *part);
          all.push_back(cuts_.seed ? std::make_unique<Restless>(*source_, std::move(moved), cuts_) : std::move(moved));
          ++cuts_.parts;
        }
      }
      return all;
    }
    SplitPtr restore(mr::Decoder& in) const override { return source_->restore(in); }

   private:
    std::shared_ptr<const mr::Source> source_;
    Cuts& cuts_;
  };
};

}  // namespace support
