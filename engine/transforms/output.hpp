#pragma once

#include <millrace/engine/transforms/values.hpp>

namespace millrace {

/// Where user code puts its results. They get the timestamp, window and pane of the element in hand. A call may run the
/// transforms downstream before it returns, so let the exceptions that come out of it pass.
template <Element T>
class Output {
 public:
  using value_type = T;
  explicit Output(Outlet& outlet) : outlet_(&outlet) {}

  template <class From = T>
    requires(std::is_convertible_v<From, Slot<T>> || std::is_same_v<detail::Owned<From>, T>)
  void operator()(From&& value) const {
    detail::store<T>(outlet_->add<T>(), std::forward<From>(value), *outlet_);
  }

  /// Takes the pieces of `text` that a Tokenizer has in hand: in one go, if `text` is in the input element.
  template <class Pieces>
    requires std::is_same_v<T, std::string>
  void take_pieces(std::string_view text, const Pieces& pieces) const {
    if (outlet_->can_borrow(text)) {
      pieces.copy_to(outlet_->room_for<T>(pieces.room()));
      outlet_->added(pieces.size());
    } else {
      for (size_t i = 0; i < pieces.size(); ++i) (*this)(pieces[i]);
    }
  }

 protected:
  Outlet& outlet() const { return *outlet_; }

 private:
  Outlet* outlet_;
};

namespace detail {
[[noreturn]] void refuse_timestamp(Timestamp timestamp, Timestamp earliest);
}

/// An Output that can also give a result a timestamp of its own. The result stays in the element's window.
template <Element T>
class TimedOutput : public Output<T> {
 public:
  /// `latest`, if given, is raised to each timestamp that at() is called with.
  TimedOutput(Outlet& outlet, Timestamp earliest, Timestamp* latest = nullptr)
      : Output<T>(outlet), earliest_(earliest), latest_(latest) {}

  /// `timestamp` may be before that of the element in hand by no more than the DoFn's allowed_skew().
  template <class From = T>
  void at(Timestamp timestamp, From&& value) const {
    if (timestamp < earliest_ || timestamp > Window::global().max_timestamp()) [[unlikely]] {
      detail::refuse_timestamp(timestamp, earliest_);
    }
    (*this)(std::forward<From>(value));
    this->outlet().set_last_timestamp(timestamp);
    if (latest_ != nullptr) *latest_ = std::max(*latest_, timestamp);
  }

 private:
  Timestamp earliest_;
  Timestamp* latest_;
};

/// The output of finish_bundle(), where there is no element in hand.
template <Element T>
class BundleOutput : private Output<T> {
 public:
  using value_type = T;
  explicit BundleOutput(Outlet& outlet) : Output<T>(outlet) {}

  template <class From = T>
  void at(Timestamp timestamp, const Window& window, From&& value) const {
    this->outlet().stamp(timestamp, window, {});
    (*this)(std::forward<From>(value));
  }
};

}  // namespace millrace
