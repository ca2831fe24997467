#include <millrace/engine/runtime/in_hand.hpp>
#include <millrace/engine/runtime/operator.hpp>

namespace millrace {

void Operator::push(const Batch& batch) {
  context_.admit(batch);
  const UserScope scope(context_.user());
  const InHand in_hand(context_.lane(), &context_);
  try {
    process(batch);
  } catch (...) {
    context_.fail();
  }
  context_.dismiss();
}

}  // namespace millrace
