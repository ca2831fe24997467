#include <millrace/engine/state/reduce.hpp>
#include <millrace/engine/transforms/group_by_key.hpp>

namespace millrace::detail {

void check_key(const AnyCollection& input, bool key_is_deterministic) {
  if (!key_is_deterministic) {
    input.builder().refuse(
        "equal keys of this type may encode differently, as floating-point numbers and unordered containers do; "
        "group by an integer, a string, or a struct of such");
  }
}

void check_groupable(const AnyCollection& input, bool key_is_deterministic) {
  check_key(input, key_is_deterministic);
  if (const auto cause = input.node().windowing.why_not_groupable(input.is_bounded())) input.builder().refuse(*cause);
}

AnyCollection grouped_collection(const AnyCollection& input, ElementTypePtr type) {
  const AnyCollection output(input.builder(), input.builder().add_collection(std::move(type), input.id()));
  output.node().windowing = input.node().windowing.after_grouping();
  return output;
}

void define_reduction(std::string_view urn, const AnyCollection& input, const AnyCollection& output,
                      Reduction reduction) {
  input.builder().define({.urn = urn,
                          .inputs = {input.id()},
                          .outputs = {output.id()},
                          .implementation = reduce_by_key(std::move(reduction))});
}

}  // namespace millrace::detail
