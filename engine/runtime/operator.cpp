#include <millrace/engine/runtime/operator.hpp>

namespace millrace {

void Operator::push(const Batch& batch) {
  context_.admit(batch);
  const UserScope scope(context_.user());
  try {
    process(batch);
  } catch (...) {
    context_.fail();
  }
  context_.dismiss();
}

}  // namespace millrace
