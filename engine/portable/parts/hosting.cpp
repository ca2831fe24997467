#include <millrace/engine/portable/parts/hosting.hpp>
#include <millrace/engine/portable/parts/packets.hpp>

namespace millrace::portable {

namespace {

/// Each step has a price, so one follows only this many elements.
constexpr size_t kRowsPerStep = 32768;

class BundleHost final : public Operator {
 public:
  BundleHost(NodeContext& context, const Excerpt& excerpt, Bundle& bundle, bool takes_groups)
      : Operator(context), excerpt_(excerpt), bundle_(bundle), takes_groups_(takes_groups) {
    for (const CollectionId id : excerpt.inputs) types_.push_back((*excerpt.collections)[id].type);
  }

  bool has_open_bundle() const override { return job_.has_value(); }
  void end_bundle() override {
    job_->finish();
    job_.reset();
  }
  void teardown() override { job_.reset(); }

 private:
  void process(const Batch& batch) override {
    if (!job_) job_.emplace(excerpt_, bundle_, context()).start();
    if (!takes_groups_) {
      job_->push(0, batch);
      job_->catch_up();
    }
    for (size_t row = 0; takes_groups_ && row < batch.size; ++row) {
      for (const std::string_view contents : contents_of(batch.values<PacketGroup>()[row])) {
        unpack(contents, types_, [&](size_t input, Timestamp /*watermark*/, const Batch& some) { push(input, some); });
      }
    }
  }

  void push(size_t input, const Batch& batch) {
    job_->push(input, batch);
    rows_ += batch.size;
    if (rows_ < kRowsPerStep) return;
    rows_ = 0;
    job_->catch_up();
  }

  const Excerpt& excerpt_;
  Bundle& bundle_;
  bool takes_groups_;
  std::vector<ElementTypePtr> types_;
  std::optional<InnerJob> job_;
  size_t rows_ = 0;
};

class CopyHost final : public Operator {
 public:
  CopyHost(NodeContext& context, const Excerpt& excerpt, Bundle& bundle)
      : Operator(context), excerpt_(excerpt), bundle_(bundle) {}

  bool has_open_bundle() const override { return is_open_; }
  void end_bundle() override {
    job_->catch_up();
    job_->end_bundle();
    is_open_ = false;
  }
  void teardown() override { job_.reset(); }

 private:
  void process(const Batch& batch) override {
    if (!job_) {
      job_.emplace(excerpt_, bundle_, context()).start();
      // The stage is full until it has its side inputs.
      job_->catch_up();
    }
    is_open_ = true;
    job_->push(0, batch);
  }

  const Excerpt& excerpt_;
  Bundle& bundle_;
  std::optional<InnerJob> job_;
  bool is_open_ = false;
};

Implementation host(std::shared_ptr<const Excerpt> excerpt, Bundle& bundle, bool takes_groups) {
  return {.make_operator = [excerpt = std::move(excerpt), &bundle, takes_groups](NodeContext& context) {
    return std::make_unique<BundleHost>(context, *excerpt, bundle, takes_groups);
  }};
}

}  // namespace

Implementation host_on_groups(std::shared_ptr<const Excerpt> excerpt, Bundle& bundle) {
  return host(std::move(excerpt), bundle, true);
}

Implementation host_each_bundle(std::shared_ptr<const Excerpt> excerpt, Bundle& bundle) {
  return host(std::move(excerpt), bundle, false);
}

Implementation host_with_copies(std::shared_ptr<const Excerpt> excerpt, Bundle& bundle) {
  return {.make_operator = [excerpt = std::move(excerpt), &bundle](NodeContext& context) {
    return std::make_unique<CopyHost>(context, *excerpt, bundle);
  }};
}

}  // namespace millrace::portable
